import java.util.concurrent.locks.LockSupport;

/**
 * Work in step with the clock, and so with the scheduler's tick. Arguments: seconds, then one thread each for
 * {@code cycle:busy} in microseconds. A quarter of the busy part is spent in {@code quarter}.
 */
public final class Cycles {
    private Cycles() {}

    public static void main(String[] arguments) {
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000;
        for (int i = 1; i < arguments.length; i++) {
            String[] parts = arguments[i].split(":");
            Runnable body = () -> run(Long.parseLong(parts[0]) * 1000, Long.parseLong(parts[1]) * 1000, end);
            new Thread(body, arguments[i]).start();
        }
    }

    private static void run(long cycle, long busy, long end) {
        for (long now = System.nanoTime(); now < end; now = System.nanoTime()) {
            long start = now - now % cycle;
            if (busy < cycle) {
                // Counted from the wake-up, which comes a little late.
                quarter(now + busy / 4);
                rest(now + busy);
                LockSupport.parkNanos(cycle - System.nanoTime() % cycle);
            } else if (now < start + cycle / 4) {
                quarter(start + cycle / 4);
            } else {
                rest(start + cycle);
            }
        }
    }

    private static void quarter(long end) {
        while (System.nanoTime() < end) {
            Work.compute(100);
        }
    }

    private static void rest(long end) {
        while (System.nanoTime() < end) {
            Work.compute(100);
        }
    }
}
