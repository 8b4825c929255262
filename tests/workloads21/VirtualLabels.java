import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import jtally.Labels;

/** Usage: AT_ONCE IN_TURN. Virtual threads that work under labels, with the thread's id as the value. */
public final class VirtualLabels {
    private VirtualLabels() {}

    public static void main(String[] args) throws InterruptedException {
        Semaphore room = new Semaphore(100);
        for (int left = Integer.parseInt(args[1]); left > 0; left--) {
            room.acquire();
            // These end without closing their scope.
            Thread.startVirtualThread(() -> {
                label();
                room.release();
            });
        }
        BufferPoolMXBean direct = ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
                .filter(pool -> pool.getName().equals("direct"))
                .findFirst()
                .orElseThrow();
        System.out.println("direct " + direct.getMemoryUsed());

        CountDownLatch labelled = new CountDownLatch(Integer.parseInt(args[0]));
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (long left = labelled.getCount(); left > 0; left--) {
                threads.submit(() -> {
                    Labels.Scope scope = label();
                    labelled.countDown();
                    labelled.await();
                    inside();
                    scope.close();
                    Thread.yield();
                    outside();
                    return null;
                });
            }
        }
    }

    private static Labels.Scope label() {
        return Labels.set("id", Long.toString(Thread.currentThread().threadId()));
    }

    private static void inside() {
        Work.compute(5000);
    }

    private static void outside() {
        Work.compute(5000);
    }
}
