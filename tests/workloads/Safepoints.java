import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;

/**
 * Causes the safepoints that each line of its input asks for, and answers "done". The lines are {@code dumps COUNT},
 * {@code collections COUNT}, {@code loop COUNT} and {@code array COUNT}. The last two are thread dumps that have to
 * wait for a thread called straggler. {@code readings COUNT} only reads the clock.
 */
public final class Safepoints {
    private static volatile long sink;
    private static volatile Object garbage;
    private static volatile boolean busy;
    private static volatile boolean obstructed;
    private static volatile long cleared;

    private Safepoints() {}

    public static void main(String[] args) throws IOException, InterruptedException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            long start = System.nanoTime();
            run(words[0], Integer.parseInt(words[1]));
            long elapsed = System.nanoTime() - start;
            // The caller of an operation can go on before the VM thread has left the safepoint.
            Thread.sleep(50);
            System.out.println("done " + elapsed);
        }
    }

    private static void run(String kind, int count) throws InterruptedException {
        if (kind.equals("loop")) {
            for (int i = 0; i < 20_000; i++) {
                sink += countedLoop(20);
            }
        }
        for (int i = 0; i < count; i++) {
            switch (kind) {
                case "dumps":
                    Thread.getAllStackTraces();
                    break;
                case "collections":
                    collect();
                    break;
                case "readings":
                    sink = System.nanoTime();
                    break;
                case "loop":
                    delay(() -> sink += countedLoop(20_000_000));
                    break;
                case "array":
                    delay(Safepoints::hugeArray);
                    break;
                default:
                    throw new IllegalArgumentException(kind);
            }
        }
    }

    private static void collect() {
        for (int i = 0; i < 400; i++) {
            garbage = new byte[64 << 10];
        }
        System.gc();
    }

    /** Compiled by C2 without -XX:+UseCountedLoopSafepoints, this has no poll. */
    private static long countedLoop(int length) {
        long hash = 1;
        for (int i = 0; i < length; i++) {
            hash = hash * 31 + (hash >>> 7) + i;
        }
        return hash;
    }

    /** The JVM fills the array in its own code, which does not poll either. */
    private static void hugeArray() {
        garbage = new int[1_500_000][1];
    }

    /** On a busy machine, the obstacle can be over before this thread gets to ask for its dump. */
    private static void delay(Runnable obstacle) throws InterruptedException {
        while (!tryToDelay(obstacle)) {
            continue;
        }
    }

    private static boolean tryToDelay(Runnable obstacle) throws InterruptedException {
        garbage = null;
        System.gc();
        busy = true;
        obstructed = false;
        Thread[] threads = {
            new Thread(Safepoints::bystand, "older bystander"),
            new Thread(() -> obstruct(obstacle), "straggler"),
            new Thread(Safepoints::bystand, "younger bystander")
        };
        for (Thread thread : threads) {
            thread.start();
        }
        while (!obstructed) {
            Thread.sleep(1);
        }
        Thread.sleep(1);
        long asked = System.nanoTime();
        Thread.getAllStackTraces();
        long answered = System.nanoTime();
        busy = false;
        for (Thread thread : threads) {
            thread.join();
        }
        return Math.min(answered, cleared) - asked > 3_000_000;
    }

    private static void obstruct(Runnable obstacle) {
        obstructed = true;
        obstacle.run();
        cleared = System.nanoTime();
    }

    private static void bystand() {
        while (busy) {
            sink += countedLoop(20_000);
            LockSupport.parkNanos(100_000);
        }
    }
}
