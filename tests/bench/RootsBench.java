import java.util.List;
import java.util.function.Predicate;
import jtally.harness.Benchmark;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Roots;
import jtally.harness.Sample;

/** The share of stacks that miss their root at 1 ms, beside async-profiler. */
public final class RootsBench implements Benchmark {
    private interface Workload {
        Launch launch() throws Exception;
    }

    @Override
    public void run(Jdk jdk) throws Exception {
        Object[] leaves = {1000, "clock", "read", "arraycopy", "zip", "math", "throw", "interface"};
        // async-profiler keeps the last name that the main thread has.
        Predicate<Sample> main = sample -> sample.threadName().matches("main|DestroyJavaVM");
        Predicate<Sample> leaf = sample -> List.of(leaves).contains(sample.threadName());
        compare("leaves", () -> jdk.workload("Leaves", leaves), leaf, "Leaves.run");
        compare("javac", () -> jdk.javac("java.logging", 8), main, "Javac.main");
        compare("H2", () -> jdk.workload("Database", 3000).libraries("h2"), main, "Database.main");
        compare("Lucene", () -> jdk.workload("Search", 3000).libraries("lucene"), main, "Search.main");
        if (jdk.version() >= 21) {
            Predicate<Sample> fiber = sample -> sample.has("Fibers.leaf") || sample.has("Fibers.descend");
            compare("virtual threads", () -> jdk.workload("Fibers", 1500, 20_000), fiber, "Fibers.root");
        }
    }

    private static void compare(String name, Workload workload, Predicate<Sample> which, String root) throws Exception {
        System.out.println(name);
        String peer = "start,event=cpu,interval=1ms,file=peer.jfr";
        new Comparison("without root, %", "samples")
                .variant("jtally", () -> measure(workload.launch().agent("cpu=1ms"), which, root))
                .variant("walker=asgct", () -> measure(workload.launch().agent("cpu=1ms,walker=asgct"), which, root))
                .variant("async-profiler", () -> measure(workload.launch().peer(peer), which, root))
                .run(1);
    }

    private static double[] measure(Launch launch, Predicate<Sample> which, String root) throws Exception {
        Roots roots = Roots.of(launch.run().recording(), which, root);
        return new double[] {roots.percentMissed(), roots.samples()};
    }
}
