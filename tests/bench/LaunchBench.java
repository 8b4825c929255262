import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Project;

/** The time and the memory that a profiler adds to a JVM that does nothing. */
public final class LaunchBench implements Benchmark {
    private static final String TIME = "launch to exit, ms";
    private static final String MEMORY = "resident in main, MiB";

    @Override
    public void run(Jdk jdk) throws Exception {
        Comparison comparison = new Comparison("launch to main, ms", TIME, MEMORY)
                .variant("no profiler", () -> measure(jdk.workload("Idle")))
                .variant("jtally", () -> measure(jdk.workload("Idle").agent("")))
                .variant("jtally.jar", () -> measure(jdk.workload("Idle").flags("-javaagent:" + Project.JAR)))
                .variant("async-profiler", () -> measure(jdk.workload("Idle").peer("start,event=cpu,file=peer.jfr")))
                .run(21);
        for (String figure : new String[] {TIME, MEMORY}) {
            double none = comparison.median("no profiler", figure);
            double ours = comparison.median("jtally", figure) - none;
            double peers = comparison.median("async-profiler", figure) - none;
            System.out.printf("%s: jtally adds %.1f, async-profiler %.1f%n", figure, ours, peers);
        }
    }

    private static double[] measure(Launch launch) throws Exception {
        long start = System.nanoTime();
        Child jvm = launch.start();
        jvm.expect("ready");
        long ready = System.nanoTime();
        long resident = jvm.status("VmRSS");
        jvm.finish();
        return new double[] {(ready - start) / 1e6, (System.nanoTime() - start) / 1e6, resident / 1024.0};
    }
}
