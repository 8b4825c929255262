import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that spend their lives in known ways, beside so many spinning ones. Each prints its elapsed time, and its
 * time on a CPU and waiting for one by the kernel's count.
 */
public final class Lifetimes {
    private static final long MILLISECOND = 1_000_000;
    private static final AtomicLong IN_FIRST_SLEEP = new AtomicLong();
    private static final AtomicLong IN_FIRST_READ = new AtomicLong();
    private static final AtomicLong IN_BRIEF_THREADS = new AtomicLong();
    private static long end;

    private Lifetimes() {}

    public static void main(String[] args) throws Exception {
        Pipe pipe = Pipe.open();
        // So that no measured thread has to load classes.
        Work.compute(1);
        report("main", System.nanoTime());
        end = System.nanoTime() + Long.parseLong(args[0]) * MILLISECOND;
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(args[1]); i++) {
            threads.add(live("spinner" + i, Lifetimes::spin));
        }
        threads.add(live("parked", () -> LockSupport.parkNanos(end - System.nanoTime())));
        threads.add(live("sleeper", () -> {
            IN_FIRST_SLEEP.addAndGet(time(Lifetimes::firstSleep));
            secondSleep();
        }));
        threads.add(live("reader", () -> {
            IN_FIRST_READ.addAndGet(time(() -> firstRead(pipe)));
            time(() -> secondRead(pipe));
        }));
        Phases.start("writer", () -> {
            for (int turn = 0; ; turn++) {
                Thread.sleep(turn % 2 == 0 ? 150 : 50);
                pipe.sink().write(ByteBuffer.allocate(1));
            }
        });
        threads.add(live("parent", () -> {
            Phases.start("brief", () -> IN_BRIEF_THREADS.addAndGet(time(() -> Thread.sleep(7)))).join();
        }));
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("firstSleep " + IN_FIRST_SLEEP);
        System.out.println("firstRead " + IN_FIRST_READ);
        System.out.println("brief " + IN_BRIEF_THREADS);
    }

    private static Thread live(String name, Phases.Task step) {
        return Phases.start(name, () -> {
            long start = System.nanoTime();
            while (System.nanoTime() < end) {
                step.run();
            }
            report(name, start);
        });
    }

    private static void report(String name, long start) throws IOException {
        String[] schedule = Files.readAllLines(Paths.get("/proc/thread-self/schedstat")).get(0).split(" ");
        StringBuilder lines = new StringBuilder();
        lines.append(name).append("-ran ").append(schedule[0]).append('\n');
        lines.append(name).append("-waited ").append(schedule[1]).append('\n');
        System.out.println(lines.append(name).append(' ').append(System.nanoTime() - start));
    }

    private static long time(Phases.Task task) throws Throwable {
        long start = System.nanoTime();
        task.run();
        return System.nanoTime() - start;
    }

    private static void spin() {
        Work.compute(100_000);
    }

    private static void firstSleep() throws InterruptedException {
        Thread.sleep(60);
    }

    private static void secondSleep() throws InterruptedException {
        Thread.sleep(140);
    }

    private static void firstRead(Pipe pipe) throws IOException {
        read(pipe, 40);
    }

    private static void secondRead(Pipe pipe) throws IOException {
        read(pipe, 40);
    }

    /** So deep that the top of the stack is the same for both callers. */
    private static int read(Pipe pipe, int depth) throws IOException {
        return depth == 0 ? pipe.source().read(ByteBuffer.allocate(1)) : read(pipe, depth - 1) + 1;
    }
}
