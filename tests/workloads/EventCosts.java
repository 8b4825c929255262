import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Causes one kind of event as fast as it can, 60 frames deep, in so many threads. Prints the threads' CPU time for one
 * operation in the median slice of the run.
 */
public final class EventCosts {
    private static final int SLICES = 100;
    private static final Object MONITOR = new Object();
    private static final Lock LOCK = new ReentrantLock(true);

    private EventCosts() {}

    public static void main(String[] args) throws Exception {
        String kind = args[0];
        int threadCount = Integer.parseInt(args[1]);
        int operations = Integer.parseInt(args[2]);
        AtomicLongArray times = new AtomicLongArray(SLICES);
        CyclicBarrier barrier = new CyclicBarrier(threadCount);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < threadCount; i++) {
            threads.add(Phases.start(kind, () -> {
                for (int slice = 0; slice < SLICES; slice++) {
                    barrier.await();
                    long start = Work.cpu();
                    descend(60, kind, operations);
                    times.addAndGet(slice, Work.cpu() - start);
                }
            }));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        long[] sorted = new long[SLICES];
        Arrays.setAll(sorted, times::get);
        Arrays.sort(sorted);
        System.out.println("nanoseconds " + (double) sorted[SLICES / 2] / operations / threadCount);
    }

    private static void descend(int depth, String kind, int operations) throws Throwable {
        if (depth > 0) {
            descend(depth - 1, kind, operations);
        } else if (kind.equals("heap")) {
            Allocations.small(operations);
        } else if (kind.equals("offheap")) {
            OffHeap.churn(operations, 64);
        } else if (kind.equals("monitor")) {
            enterMonitor(operations);
        } else {
            takeLock(operations);
        }
    }

    /** The pauses make every turn a contended one. */
    private static void enterMonitor(int turns) {
        for (int i = 0; i < turns; i++) {
            synchronized (MONITOR) {
                LockSupport.parkNanos(1000);
            }
            LockSupport.parkNanos(1000);
        }
    }

    private static void takeLock(int turns) {
        for (int i = 0; i < turns; i++) {
            LOCK.lock();
            try {
                LockSupport.parkNanos(1000);
            } finally {
                LOCK.unlock();
            }
        }
    }
}
