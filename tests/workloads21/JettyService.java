import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.util.Callback;

/** A Jetty service on loopback that answers with a sorted, compressed list in JSON. Prints "port NUMBER". */
public final class JettyService {
    private record Item(int id, int cents) {}

    private JettyService() {}

    public static void main(String[] args) throws Exception {
        Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
        server.setHandler(new Handler.Abstract() {
            @Override
            public boolean handle(Request request, Response response, Callback callback) throws IOException {
                response.getHeaders().put("Content-Type", "application/json").put("Content-Encoding", "gzip");
                response.write(true, ByteBuffer.wrap(catalogue(request.getHttpURI().getPath())), callback);
                return true;
            }
        });
        server.start();
        System.out.println("port " + server.getURI().getPort());
        Switchboard.serve(() -> "");
        server.stop();
    }

    private static byte[] catalogue(String path) throws IOException {
        Random random = new Random(path.hashCode());
        String json = Stream.generate(() -> new Item(random.nextInt(100_000), random.nextInt(10_000)))
                .limit(50)
                .sorted(Comparator.comparingInt(Item::cents))
                .map(item -> "{\"id\":%d,\"cents\":%d}".formatted(item.id(), item.cents()))
                .collect(Collectors.joining(",", "[", "]"));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (OutputStream out = new GZIPOutputStream(bytes)) {
            out.write(json.getBytes(UTF_8));
        }
        return bytes.toByteArray();
    }
}
