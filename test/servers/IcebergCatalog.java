import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.Files;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/** Serves Apache Iceberg's REST catalog from the folder that its argument names. */
public class IcebergCatalog {
  public static void main(String[] args) throws Exception {
    var catalog = new Backend();
    catalog.initialize("test", Map.of(
        "uri", "jdbc:sqlite:" + args[0] + "/catalog.db?synchronous=OFF",
        "clients", "1", // SQLite has one writer at a time.
        "jdbc.schema-version", "V1",
        "warehouse", "file://" + args[0] + "/warehouse"));

    var context = new ServletContextHandler();
    context.setDefaultRequestCharacterEncoding("UTF-8");
    context.addServlet(new RESTCatalogServlet(new RESTCatalogAdapter(catalog)), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(context);
    // Paths hold escaped names, and a control character between the levels of a namespace.
    context.getServletHandler().setDecodeAmbiguousURIs(true);
    server.getConnectors()[0].getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration().setUriCompliance(UriCompliance.UNSAFE);
    server.start();
    System.out.println("Listening on http://127.0.0.1:" + server.getURI().getPort());
  }

  /** Commits with one conditional UPDATE, so that only one of two racing commits can win. */
  static class Backend extends JdbcCatalog {
    Backend() {
      super(properties -> new Storage(), null, true);
    }

    /** Puts a table under its namespace's location, if that has one, as most catalogs do. */
    @Override
    protected String defaultWarehouseLocation(TableIdentifier table) {
      String location = namespaceExists(table.namespace()) ? loadNamespaceMetadata(table.namespace()).get("location") : null;
      return location == null ? super.defaultWarehouseLocation(table) : location + "/" + table.name();
    }
  }

  /** Reaches local files, which Iceberg otherwise needs Hadoop for, and the S3 test server. */
  static class Storage implements FileIO {
    private final S3FileIO s3 = new S3FileIO();
    private final String endpoint = System.getenv("HOLDFAST_TEST_S3");

    Storage() {
      if (endpoint != null) {
        s3.initialize(new HashMap<>(Map.of(
            "s3.endpoint", endpoint,
            "s3.path-style-access", "true",
            "s3.access-key-id", System.getenv("HOLDFAST_TEST_S3_ACCESS_KEY"),
            "s3.secret-access-key", System.getenv("HOLDFAST_TEST_S3_SECRET_KEY"),
            "client.region", "us-east-1")));
      }
    }

    private boolean onS3(String location) {
      boolean remote = location.startsWith("s3://");
      if (remote && endpoint == null) {
        throw new IllegalArgumentException("start s3.sh before iceberg.sh to reach " + location);
      }
      return remote;
    }

    @Override
    public InputFile newInputFile(String location) {
      return onS3(location) ? s3.newInputFile(location) : Files.localInput(path(location));
    }

    @Override
    public OutputFile newOutputFile(String location) {
      return onS3(location) ? s3.newOutputFile(location) : Files.localOutput(path(location));
    }

    @Override
    public void deleteFile(String location) {
      if (onS3(location)) {
        s3.deleteFile(location);
      } else {
        path(location).delete();
      }
    }

    @Override
    public Map<String, String> properties() {
      return Map.of();
    }

    private static java.io.File path(String location) {
      return new java.io.File(location.replaceFirst("^file:", ""));
    }
  }
}
