import jtally.harness.Benchmark;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;

/** What alloc and lock add to threads that do nothing else, and what an event costs that is not kept. */
public final class EventsBench implements Benchmark {
    private static final String TIME = "CPU an operation, ns";

    private record Load(Jdk jdk, String kind, int threads, int operations) {
        Launch launch() {
            // One CPU and a small young generation keep the scheduler and memory from drowning the difference.
            return jdk.workload("EventCosts", kind, threads, operations).flags("-XX:+UseSerialGC", "-Xmn2m");
        }
    }

    @Override
    public void run(Jdk jdk) throws Exception {
        compare(new Load(jdk, "heap", 1, 500_000), "alloc=512k", "alloc=512k");
        compare(new Load(jdk, "heap", 1, 200_000), "alloc=16k,alloc.throttle=off", "alloc=16k");
        compare(new Load(jdk, "monitor", 8, 8), "lock=1ms", "lock=1ms");
        compare(new Load(jdk, "lock", 8, 8), "lock=1ms", "lock=1ms");
        for (int threads : new int[] {1, 16}) {
            Load load = new Load(jdk, "offheap", threads, 32_000 / threads);
            System.out.printf("%nallocateMemory and freeMemory in %d threads, nearly all throttled away%n", threads);
            Comparison comparison = new Comparison(TIME)
                    .variant("no profiler", () -> measure(load.launch()))
                    .variant("jtally", () -> measure(load.launch().agent("cpu=off,offheap=1k,offheap.throttle=100/s")))
                    .run(7);
            System.out.printf("jtally adds %.1f ns%n", added(comparison, "jtally"));
        }
    }

    private static void compare(Load load, String settings, String peerOptions) throws Exception {
        System.out.printf("%n%s in %d threads, %s%n", load.kind, load.threads, settings);
        Comparison comparison = new Comparison(TIME)
                .variant("no profiler", () -> measure(load.launch()))
                .variant("jtally", () -> measure(load.launch().agent("cpu=off," + settings)))
                .variant("async-profiler", () -> measure(load.launch().peer("start,file=peer.jfr," + peerOptions)))
                .run(7);
        System.out.printf(
                "jtally adds %.3f ns, async-profiler %.3f%n",
                added(comparison, "jtally"), added(comparison, "async-profiler"));
    }

    private static double added(Comparison comparison, String variant) {
        return comparison.median(variant, TIME) - comparison.median("no profiler", TIME);
    }

    private static double[] measure(Launch launch) throws Exception {
        return new double[] {launch.through("taskset", "-c", 0).run().number("nanoseconds")};
    }
}
