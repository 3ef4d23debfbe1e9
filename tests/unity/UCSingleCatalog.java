package io.unitycatalog.spark;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.Set;
import org.apache.spark.sql.connector.catalog.SupportsNamespaces;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.delta.catalog.DeltaCatalog;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * Delta Spark holds a whole client for managed tables, and uses it for a catalog of this name whose
 * delegate is of this package. Unity Catalog's own connector is not needed.
 */
public class UCSingleCatalog extends DeltaCatalog {
  interface Delegate extends TableCatalog, SupportsNamespaces {}

  @Override
  public void initialize(String name, CaseInsensitiveStringMap options) {
    InvocationHandler answers =
        (self, method, arguments) ->
            switch (method.getName()) {
              case "name", "toString" -> name;
              case "defaultNamespace" -> new String[0];
              case "capabilities" -> Set.of();
              case "namespaceExists" -> true;
              default -> throw new UnsupportedOperationException(method.getName());
            };
    Class<?>[] interfaces = {Delegate.class};
    setDelegateCatalog(
        (Delegate) Proxy.newProxyInstance(getClass().getClassLoader(), interfaces, answers));
    super.initialize(name, options);
  }
}
