import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Runs crews of threads, one crew after another, and prints the CPU time of each. A crew is
 * {@code kind:threads:microseconds}, which is also its threads' name. "busy" threads run at once, "brief" ones in
 * turn, and "bursty" ones sleep after each 300 microseconds of work.
 */
public final class Crews {
    private Crews() {}

    public static void main(String[] crews) throws InterruptedException {
        Work.forCpu(20_000_000);
        for (String crew : crews) {
            String[] parts = crew.split(":");
            long life = Long.parseLong(parts[2]) * 1000;
            AtomicLong used = new AtomicLong();
            List<Thread> threads = new ArrayList<>();
            Runnable body = () -> {
                while (parts[0].equals("bursty") && Work.cpu() < life) {
                    Work.forCpu(300_000);
                    LockSupport.parkNanos(1_300_000);
                }
                Work.untilCpu(life);
                used.addAndGet(Work.cpu());
            };
            for (int i = Integer.parseInt(parts[1]); i > 0; i--) {
                Thread thread = new Thread(body, crew);
                threads.add(thread);
                thread.start();
                if (parts[0].equals("brief")) {
                    thread.join();
                }
            }
            for (Thread thread : threads) {
                thread.join();
            }
            System.out.println(crew + " " + used);
        }
    }
}
