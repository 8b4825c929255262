import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Project;

/** What Labels.set and closing its scope cost together. */
public final class LabelsBench implements Benchmark {
    @Override
    public void run(Jdk jdk) throws Exception {
        new Comparison("outermost scope, ns", "nested scope, ns")
                .variant("no agent", () -> measure(jdk.workload("LabelCost", 1)))
                .variant("recording", () -> measure(jdk.workload("LabelCost", 1).agent("")))
                .variant("recording, 2 threads", () -> measure(jdk.workload("LabelCost", 2).agent("")))
                .run(5);
    }

    private static double[] measure(Launch launch) throws Exception {
        Child jvm = launch.classPath(Project.JAR).run();
        return new double[] {jvm.number("outermost"), jvm.number("nested")};
    }
}
