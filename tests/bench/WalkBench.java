import java.nio.file.Path;
import java.util.List;
import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.JdkSources;
import jtally.harness.Launch;
import jtally.harness.Recording;
import jtally.harness.Sample;

/**
 * What a sample costs at 1 ms with native frames, beside async-profiler. {@code JTALLY_WALK=javac,deep100} picks
 * workloads.
 *
 * <p>The handlers are timed from outside. jtally's is also called for ticks that walk nothing, so its whole time is
 * divided by the stacks walked. The whole cost adds the profiler's own threads, and the process's CPU after main has
 * ended, which is when async-profiler names its frames. The kernel's cost of a signal is in neither.
 */
public final class WalkBench implements Benchmark {
    private static final String HANDLER = "handler a stack, us";
    private static final String WHOLE = "whole cost a sample, us";

    @Override
    public void run(Jdk jdk) throws Exception {
        Path timer = jdk.compileC("sampling-time");
        for (String name : System.getenv().getOrDefault("JTALLY_WALK", "javac,deep100,deep1000").split(",")) {
            List<Object> workload = name.equals("javac")
                    ? List.of("Javac", JdkSources.unpack(jdk, "java.logging"), "java.logging", 8)
                    : List.of("Deep", 2000, name.substring("deep".length()));
            System.out.println(name);
            Comparison comparison = new Comparison(HANDLER, "median call, us", WHOLE, "stacks")
                    .variant("jtally", () -> measure(metered(jdk, workload).agent("cpu=1ms"), timer))
                    .variant("async-profiler", () -> measure(
                            metered(jdk, workload).peer("start,event=cpu,interval=1ms,file=peer.jfr"), timer))
                    .run(3);
            for (String figure : List.of(HANDLER, WHOLE)) {
                double ratio = comparison.median("jtally", figure) / comparison.median("async-profiler", figure);
                System.out.printf("%s: %.2f of async-profiler's%n", figure, ratio);
            }
        }
    }

    private static Launch metered(Jdk jdk, List<Object> workload) {
        return jdk.workload("Metered", workload.toArray());
    }

    private static double[] measure(Launch launch, Path timer) throws Exception {
        Child jvm = launch.env("LD_PRELOAD", timer).run();
        Recording recording = jvm.recording();
        List<Sample> samples = recording.cpu();
        // A walk that stands for several periods is written that many times.
        double stacks = samples.stream().map(Sample::time).distinct().count();
        double handler = jvm.number("handlerTotal");
        double whole = handler + recording.ledger("profiler").toNanos() + jvm.number("afterMain");
        return new double[] {
            handler / stacks / 1e3, jvm.number("handlerMedian") / 1e3, whole / samples.size() / 1e3, stacks
        };
    }
}
