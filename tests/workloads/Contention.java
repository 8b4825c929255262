import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.StampedLock;

/** Phases in which threads queue for locks, or wait for nothing in particular. Each prints how long they waited. */
public final class Contention {
    private static final int THREADS = 12;

    private static final class Gate {}

    private final Gate gate = new Gate();
    private final Lock fairLock = new ReentrantLock(true);
    private final Lock stampedLock = new StampedLock().asWriteLock();
    private final AtomicLong forMonitor = new AtomicLong();
    private final AtomicLong forLock = new AtomicLong();

    public static void main(String[] args) throws Exception {
        Phases.run(args, name -> {
            if (name.equals("idle")) {
                idle();
            } else {
                new Contention().run(name, Thread::new, name.equals("throttled") ? 1500 : 300);
            }
        });
    }

    void run(String name, ThreadFactory factory, int turns) throws InterruptedException {
        queue(name, factory, turns);
        System.out.println(name + "-monitor " + forMonitor);
        System.out.println(name + "-lock " + forLock);
    }

    void queue(String name, ThreadFactory factory, int turns) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            threads.add(factory.newThread(() -> repeat(turns, this::enterMonitor)));
            threads.add(factory.newThread(() -> repeat(turns, () -> takeLock(fairLock))));
        }
        for (int i = 0; i < 4; i++) {
            threads.add(factory.newThread(() -> repeat(turns / 10, () -> takeLock(stampedLock))));
        }
        for (Thread thread : threads) {
            thread.setName(name);
            thread.start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    /** The pause lets another thread have the lock. */
    private static void repeat(int turns, Runnable turn) {
        for (int i = 0; i < turns; i++) {
            turn.run();
            LockSupport.parkNanos(20_000);
        }
    }

    private void enterMonitor() {
        long start = System.nanoTime();
        synchronized (gate) {
            forMonitor.addAndGet(System.nanoTime() - start);
            LockSupport.parkNanos(20_000);
        }
    }

    private void takeLock(Lock lock) {
        long start = System.nanoTime();
        lock.lock();
        try {
            forLock.addAndGet(System.nanoTime() - start);
            LockSupport.parkNanos(20_000);
        } finally {
            lock.unlock();
        }
    }

    static void idle() throws Exception {
        ExecutorService pool = Executors.newSingleThreadExecutor(task -> new Thread(task, "idle"));
        Object monitor = new Object();
        for (int i = 0; i < 2; i++) {
            pool.submit(() -> new CountDownLatch(1).await(30, TimeUnit.MILLISECONDS)).get();
            new LinkedBlockingQueue<Object>().poll(30, TimeUnit.MILLISECONDS);
            synchronized (monitor) {
                monitor.wait(30);
            }
        }
        pool.shutdown();
    }
}
