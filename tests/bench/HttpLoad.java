import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/** Loads a server on loopback through a few kept-alive connections. The JDK's client would take most of the CPU. */
record HttpLoad(int port) {
    private static final int CONNECTIONS = 8;
    private static final String LENGTH = "Content-Length: ";

    /** By System.nanoTime. */
    record Exchange(long due, long done) {}

    /** Each connection sends its next request as soon as it has an answer. */
    List<Exchange> flatOut(Duration length) throws Exception {
        return run(length, 0);
    }

    /** A request's time counts from when it was due, so a stall shows in all the requests that it delays. */
    List<Exchange> paced(Duration length, int perSecond) throws Exception {
        return run(length, 1_000_000_000L / perSecond);
    }

    private List<Exchange> run(Duration length, long gap) throws Exception {
        long start = System.nanoTime();
        List<Callable<List<Exchange>>> clients = new ArrayList<>();
        for (int i = 0; i < CONNECTIONS; i++) {
            long first = start + i * gap;
            clients.add(() -> converse(first, start + length.toNanos(), gap * CONNECTIONS));
        }
        List<Exchange> all = new ArrayList<>();
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            for (Future<List<Exchange>> client : threads.invokeAll(clients)) {
                all.addAll(client.get());
            }
        }
        return all;
    }

    private List<Exchange> converse(long first, long end, long gap) throws IOException {
        List<Exchange> exchanges = new ArrayList<>();
        try (Socket socket = new Socket("127.0.0.1", port)) {
            socket.setSoTimeout(30_000);
            BufferedReader in = new BufferedReader(new InputStreamReader(socket.getInputStream(), ISO_8859_1));
            for (long due = first; due < end; due = gap == 0 ? System.nanoTime() : due + gap) {
                LockSupport.parkNanos(due - System.nanoTime());
                String request = "GET /items/" + exchanges.size() + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
                socket.getOutputStream().write(request.getBytes(ISO_8859_1));
                skipResponse(in);
                exchanges.add(new Exchange(due, System.nanoTime()));
            }
        }
        return exchanges;
    }

    private static void skipResponse(BufferedReader in) throws IOException {
        String line = in.readLine();
        if (!"HTTP/1.1 200 OK".equals(line)) {
            throw new IOException("the server answered " + line);
        }
        long length = 0;
        while (!(line = in.readLine()).isEmpty()) {
            if (line.startsWith(LENGTH)) {
                length = Long.parseLong(line.substring(LENGTH.length()));
            }
        }
        in.skip(length);
    }
}
