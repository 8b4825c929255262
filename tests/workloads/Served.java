import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;

/**
 * Usage: [THREAD_NAME]. A service to attach to, whose one worker is busy a part of the time. It prints "ready", answers
 * each line with the worker's CPU time in milliseconds, and ends with its standard input.
 */
public final class Served {
    private static volatile long sink;

    private Served() {}

    public static void main(String[] args) throws IOException {
        Thread worker = new Thread(Served::serve, args.length > 0 ? args[0] : "worker");
        worker.setDaemon(true);
        worker.start();
        System.out.println("ready");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        while (in.readLine() != null) {
            System.out.println(ManagementFactory.getThreadMXBean().getThreadCpuTime(worker.getId()) / 1_000_000);
        }
    }

    private static void serve() {
        try {
            while (true) {
                hot();
                Thread.sleep(20);
            }
        } catch (InterruptedException end) {
            Thread.currentThread().interrupt();
        }
    }

    private static void hot() {
        long value = sink;
        for (int i = 0; i < 20_000_000; i++) {
            value = value * 31 + (value >>> 7) + i;
        }
        sink = value;
    }
}
