import java.util.ArrayList;
import java.util.List;

/**
 * Usage: ROUNDS WORK. Virtual threads that yield deep in their stacks and then compute, so that most of their
 * frames are frozen. One named "fiber-é-N" or "fiber-π-N" has N frames of descend. Prints "ID NAME" for each.
 */
public final class Fibers {
    private static int rounds;
    private static int work;
    private static Object garbage;
    private static long sink;

    private Fibers() {}

    public static void main(String[] args) throws InterruptedException {
        rounds = Integer.parseInt(args[0]);
        work = Integer.parseInt(args[1]);
        List<Thread> threads = new ArrayList<>();
        for (int i = 1; i <= 16; i++) {
            int depth = 7 * i;
            String name = "fiber-" + "éπ".charAt(i % 2) + "-" + depth;
            Thread thread = Thread.ofVirtual().name(name).start(() -> root(depth));
            System.out.println(thread.threadId() + " " + thread.getName());
            threads.add(thread);
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void root(int depth) {
        for (int round = 0; round < rounds; round++) {
            sink += descend(depth);
        }
    }

    private static long descend(int frames) {
        if (frames % 32 == 0) {
            Thread.yield();
        }
        return (frames == 1 ? bottom() : descend(frames - 1)) + frames;
    }

    private static long bottom() {
        long sum = 0;
        for (int i = 0; i < 4; i++) {
            Thread.yield();
            sum += leaf();
        }
        return sum;
    }

    private static long leaf() {
        long value = sink;
        garbage = new byte[work];
        for (int i = 0; i < work; i++) {
            value = value * 31 + (value >>> 7) + i;
        }
        return value;
    }
}
