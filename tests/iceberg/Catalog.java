import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.iceberg.Files;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.inmemory.InMemoryFileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Runs Iceberg's reference REST servlet on a port of 127.0.0.1. */
public class Catalog {
  public static void main(String[] args) throws Exception {
    var catalog =
        new JdbcCatalog(properties -> new MetadataFiles(), null, true) {
          /** As in Hive and Glue, a table goes into the location of its namespace. */
          @Override
          protected String defaultWarehouseLocation(TableIdentifier table) {
            String folder = loadNamespaceMetadata(table.namespace()).get("location");
            return folder + "/" + table.name();
          }
        };
    String warehouse = "file:" + Path.of("warehouse").toAbsolutePath();
    catalog.initialize(
        "reference",
        Map.of(
            "uri", "jdbc:sqlite::memory:",
            "clients", "1",
            "jdbc.schema-version", "V1",
            "warehouse", warehouse));

    var servlets = new ServletContextHandler();
    servlets.addServlet(new ServletHolder(new TimedServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    // The levels of a namespace are joined by %1F.
    server
        .getConnectors()[0]
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.UNSAFE);
    servlets.getServletHandler().setDecodeAmbiguousURIs(true);
    server.setHandler(servlets);
    server.start();
  }

  /** For benchmarks, /busy gives the nanoseconds that it has spent on all other requests. */
  static class TimedServlet extends RESTCatalogServlet {
    private final AtomicLong busy = new AtomicLong();

    TimedServlet(RESTCatalogAdapter adapter) {
      super(adapter);
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
        throws ServletException, IOException {
      if (request.getRequestURI().equals("/busy")) {
        response.getWriter().print(busy.get());
        return;
      }
      long start = System.nanoTime();
      super.service(request, response);
      busy.addAndGet(System.nanoTime() - start);
    }
  }

  /** On the disk. The server reaches no store, so it keeps the metadata of tables there in memory. */
  static class MetadataFiles extends InMemoryFileIO {
    @Override
    public InputFile newInputFile(String uri) {
      return isLocal(uri) ? Files.localInput(uri) : super.newInputFile(uri);
    }

    @Override
    public OutputFile newOutputFile(String uri) {
      return isLocal(uri) ? Files.localOutput(path(uri)) : super.newOutputFile(uri);
    }

    @Override
    public void deleteFile(String uri) {
      if (isLocal(uri)) {
        path(uri).delete();
      } else {
        super.deleteFile(uri);
      }
    }

    private static boolean isLocal(String uri) {
      return uri.startsWith("/") || uri.startsWith("file:");
    }

    private static java.io.File path(String uri) {
      return new java.io.File(uri.replaceFirst("^file:", ""));
    }
  }
}
