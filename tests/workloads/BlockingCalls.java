import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;

/** Makes blocking calls that should time out, between bursts of work. Fails if one ends early or in another way. */
public final class BlockingCalls {
    private static final int TIMEOUT = 20;

    private BlockingCalls() {}

    private static native int poll(int milliseconds);

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket unvisited = new ServerSocket(0, 1, loopback);
                ServerSocket full = new ServerSocket(0, 1, loopback);
                Socket first = new Socket();
                Socket second = new Socket();
                Selector selector = Selector.open()) {
            unvisited.setSoTimeout(TIMEOUT);
            // Linux queues one more connection than the backlog, and lets further ones wait.
            first.connect(full.getLocalSocketAddress());
            second.connect(full.getLocalSocketAddress());
            List<Thread> threads = new ArrayList<>();
            threads.add(repeat("sleep", TIMEOUT, () -> Thread.sleep(TIMEOUT)));
            threads.add(repeat("select", TIMEOUT, () -> selector.select(TIMEOUT)));
            threads.add(repeat("accept", TIMEOUT, () -> expectTimeout(unvisited::accept)));
            threads.add(repeat("connect", TIMEOUT, () -> expectTimeout(() -> connect(full))));
            threads.add(repeat("poll", 1, () -> require(poll(1) == 0, "poll was interrupted")));
            for (Thread thread : threads) {
                thread.join();
            }
        }
    }

    private static Thread repeat(String name, int milliseconds, Phases.Task call) {
        return Phases.start(name, () -> {
            for (int i = 0; i < 500 / milliseconds; i++) {
                Work.compute(100_000);
                long start = System.nanoTime();
                call.run();
                // The JDK rounds some timeouts down.
                require(System.nanoTime() - start > (milliseconds - 2) * 1_000_000L, name + " ended early");
            }
        });
    }

    private static void connect(ServerSocket server) throws IOException {
        try (Socket socket = new Socket()) {
            socket.connect(server.getLocalSocketAddress(), TIMEOUT);
        }
    }

    private static void expectTimeout(Phases.Task call) throws Throwable {
        try {
            call.run();
        } catch (SocketTimeoutException expected) {
            return;
        }
        require(false, "no timeout");
    }

    private static void require(boolean condition, String complaint) {
        if (!condition) {
            throw new IllegalStateException(complaint);
        }
    }
}
