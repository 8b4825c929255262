import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import jtally.Labels;

/** Each method does its work under labels that follow from its name. */
@SuppressWarnings("try")
public final class Labelled {
    private static final long PART = 60_000_000;

    private Labelled() {}

    public static void main(String[] args) throws Exception {
        try (Labels.Scope route = Labels.set("route", "/cart")) {
            outer();
            try (Labels.Scope user = Labels.set("user", "Zoë 😀\0<b>")) {
                nested();
                try (Labels.Scope again = Labels.set("route", "/pay");
                        Labels.Scope hidden = Labels.set("user", null)) {
                    overridden();
                }
            }
            outer();
        }
        unlabelled();
        acrossAnExecutor();
        briefScopes();
        amongManyThreads();
    }

    private static void outer() {
        Work.forCpu(PART);
    }

    private static void nested() {
        Work.forCpu(PART);
    }

    private static void overridden() {
        Work.forCpu(PART);
    }

    private static void unlabelled() {
        Work.forCpu(PART);
    }

    private static void carried() {
        Work.forCpu(PART);
    }

    private static void acrossAnExecutor() throws Exception {
        ExecutorService pool = Executors.newSingleThreadExecutor();
        try (Labels.Scope job = Labels.set("job", "7")) {
            Labels.wrap(pool).submit(Labelled::carried).get();
        }
        pool.submit(Labelled::unlabelled).get();
        pool.shutdown();
    }

    /** Each scope is long closed by the time that the agent asks what its labels were. */
    private static void briefScopes() {
        long end = Work.cpu() + 4 * PART;
        for (long request = 0; Work.cpu() < end; request++) {
            try (Labels.Scope scope = Labels.set("request", Long.toString(request))) {
                if (request % 2 == 0) {
                    even();
                } else {
                    odd();
                }
            }
        }
    }

    private static void even() {
        Work.compute(3000);
    }

    private static void odd() {
        Work.compute(3000);
    }

    /** More threads have labels at once than the first page has slots. */
    private static void amongManyThreads() throws InterruptedException {
        CountDownLatch labelled = new CountDownLatch(1100);
        List<Thread> threads = new ArrayList<>();
        for (long left = labelled.getCount(); left > 0; left--) {
            Thread thread = new Thread(() -> {
                try (Labels.Scope scope = Labels.set("thread", Thread.currentThread().getName())) {
                    labelled.countDown();
                    labelled.await();
                    crowded();
                } catch (InterruptedException impossible) {
                    throw new AssertionError(impossible);
                }
            });
            thread.start();
            threads.add(thread);
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void crowded() {
        Work.forCpu(200_000);
    }
}
