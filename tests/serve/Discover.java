import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Prints what the JDBC driver learns from the server at args[0], and how args[1] is refused. */
public class Discover {
  static void print(String label, ResultSet rows, String... columns) throws SQLException {
    List<String> lines = new ArrayList<>();
    while (rows.next()) {
      List<String> values = new ArrayList<>();
      for (String column : columns) values.add(rows.getString(column));
      lines.add(String.join(" ", values));
    }
    System.out.println(label + ": " + String.join(", ", lines));
  }

  public static void main(String[] args) throws SQLException {
    try (Connection db = DriverManager.getConnection(args[0])) {
      DatabaseMetaData about = db.getMetaData();
      print("catalogs", about.getCatalogs(), "TABLE_CAT");
      print("schemas", about.getSchemas(), "TABLE_SCHEM");
      print("tables", about.getTables(null, null, "%", new String[] {"TABLE"}), "TABLE_SCHEM", "TABLE_NAME");
      print("columns", about.getColumns(null, "public", "rates", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE");
      print("primary", about.getPrimaryKeys(null, "public", "sales"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME");
      print("false", about.getPrimaryKeys(null, "public", "countries"), "COLUMN_NAME");
      print("imported", about.getImportedKeys(null, "public", "sales"), "FKCOLUMN_NAME", "PKTABLE_NAME", "PKCOLUMN_NAME");
      print("exported", about.getExportedKeys(null, "public", "sales"), "FKTABLE_SCHEM", "FKTABLE_NAME", "FKCOLUMN_NAME");
      print("indexes", about.getIndexInfo(null, "shop", "lines", true, true), "INDEX_NAME", "ORDINAL_POSITION", "COLUMN_NAME");
      print("best", about.getBestRowIdentifier(null, "public", "people", 0, false), "COLUMN_NAME");
      print("types", about.getTypeInfo(), "TYPE_NAME");
      print("functions", about.getFunctions(null, "public", "%"), "FUNCTION_NAME");
      print("procedures", about.getProcedures(null, "public", "%"), "PROCEDURE_NAME");
      print("privileges", about.getTablePrivileges(null, "shop", "%"), "TABLE_NAME");
      print("own types", about.getUDTs(null, "public", "%", null), "TYPE_NAME");
      System.out.println("keywords: " + about.getSQLKeywords());
      System.out.println("schema: " + db.getSchema() + " " + db.getTransactionIsolation());

      // From the fifth run on, the driver prepares it on the server and takes binary values.
      PreparedStatement query = db.prepareStatement(
          "SELECT amount * ? AS part, ?::date AS day FROM sales WHERE sale_id = ?");
      for (int run = 0; run < 8; run++) {
        query.setBigDecimal(1, new BigDecimal("0.000025"));
        query.setObject(2, java.time.LocalDate.of(2026, 2, 3));
        query.setInt(3, 1);
        print("run " + run, query.executeQuery(), "part", "day");
      }
      db.setAutoCommit(false);
      db.setReadOnly(true);
      Statement paged = db.createStatement();
      paged.setFetchSize(2);
      print("paged", paged.executeQuery("SELECT n FROM generate_series(0, 4) n"), "n");
      try {
        paged.executeQuery(args[1]);
      } catch (SQLException refusal) {
        System.out.println("refused: " + refusal.getSQLState() + " " + refusal.getMessage().replace('\n', ' '));
      }
      db.rollback();
      System.out.println("valid: " + db.isValid(10));
    }
  }
}
