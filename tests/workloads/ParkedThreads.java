import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** Parks so many threads, and then does as {@link Idle}. */
public final class ParkedThreads {
    private ParkedThreads() {}

    public static void main(String[] args) throws IOException {
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            Phases.start("parked", () -> {
                while (true) {
                    LockSupport.park();
                }
            });
        }
        Idle.main(args);
    }
}
