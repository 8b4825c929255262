import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** Parks so many threads, for ever or for so many milliseconds at a time, and then does as {@link Idle}. */
public final class ParkedThreads {
    private ParkedThreads() {}

    public static void main(String[] args) throws IOException {
        long nanoseconds = args.length > 1 ? Long.parseLong(args[1]) * 1_000_000 : Long.MAX_VALUE;
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            Phases.start("parked", () -> {
                while (true) {
                    LockSupport.parkNanos(nanoseconds);
                }
            });
        }
        Idle.main(args);
    }
}
