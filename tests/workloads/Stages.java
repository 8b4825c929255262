import jtally.Profiler;

/** Computes and allocates during start-up and again after it. The argument says how the phase is to end. */
public final class Stages {
    static volatile Object kept;

    private Stages() {}

    public static void main(String[] arguments) throws InterruptedException {
        starting();
        if (arguments[0].equals("call")) {
            Profiler.get().startupDone();
        }
        while (!Profiler.get().getStatus().contains("phase: steady")) {
            Thread.sleep(100);
        }
        serving();
        System.out.print(Profiler.get().getStatus());
    }

    private static void starting() {
        work();
    }

    private static void serving() {
        work();
    }

    private static void work() {
        for (int i = 0; i < 200; i++) {
            kept = new byte[256 * 1024];
            Work.forCpu(1_000_000);
        }
    }
}
