import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;

/** What watching safepoints adds to the shortest of them, and to the application's own readings of the clock. */
public final class SafepointBench implements Benchmark {
    private static final int DUMPS = 4000;
    private static final int READINGS = 10_000_000;

    @Override
    public void run(Jdk jdk) throws Exception {
        new Comparison("a thread dump, us", "System.nanoTime, ns")
                .variant("no profiler", () -> measure(jdk.workload("Safepoints")))
                .variant("jtally", () -> measure(jdk.workload("Safepoints").agent("")))
                .variant("jtally, safepoint", () -> measure(jdk.workload("Safepoints").agent("safepoint")))
                .run(7);
    }

    private static double[] measure(Launch launch) throws Exception {
        Child jvm = launch.start();
        double[] figures = {nanosEach(jvm, "dumps", DUMPS) / 1e3, nanosEach(jvm, "readings", READINGS)};
        jvm.finish();
        return figures;
    }

    /** The first round warms up. */
    private static double nanosEach(Child jvm, String kind, int count) throws Exception {
        String elapsed = "";
        for (int round = 0; round < 2; round++) {
            jvm.send(kind + " " + count);
            elapsed = jvm.expect("done ");
        }
        return Double.parseDouble(elapsed) / count;
    }
}
