import java.util.Random;
import jtally.Profiler;

/** Switches the events in its arguments on and off at random while threads cause them all, and then leaves them on. */
public final class Flicker {
    private Flicker() {}

    public static void main(String[] events) throws Exception {
        forever("heap", () -> Allocations.small(1000));
        forever("locks", () -> new Contention().queue("locks", Thread::new, 3));
        forever("offheap", () -> OffHeap.churn(100, 65_536));
        Profiler profiler = Profiler.get();
        profiler.start("file=early.jfr");
        Random random = new Random(1);
        for (int i = 0; i < 100; i++) {
            profiler.configure(events[random.nextInt(events.length)] + (random.nextBoolean() ? "=on" : "=off"));
            Thread.sleep(random.nextInt(5));
        }
        profiler.stop();
        profiler.start("file=late.jfr," + String.join(",", events));
        Thread.sleep(300);
        System.out.println(profiler.getStatus());
    }

    static void forever(String name, Phases.Task step) {
        Phases.start(name, () -> {
            while (true) {
                step.run();
                Thread.sleep(1);
            }
        });
    }
}
