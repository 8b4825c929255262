import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;

/** What each profiler adds to a context switch. Both threads share one CPU, so that every wake-up is a switch. */
public final class PingPongBench implements Benchmark {
    private static final String TIME = "round trip, ns";

    @Override
    public void run(Jdk jdk) throws Exception {
        var workload = jdk.workload("PingPong");
        workload.through("taskset", "-c", "0");
        Child jvm = Switch.launch(workload);
        Comparison.Variant trips = () -> new double[] {Double.parseDouble(jvm.ask("work"))};
        trips.measure();
        new Comparison(TIME)
                .variant("no profiler", trips)
                .variant("jtally", Switch.jtally("").around(jvm, trips))
                .variant("jtally, engine=perf", Switch.jtally("engine=perf").around(jvm, trips))
                .variant("async-profiler", Switch.peer("10ms").around(jvm, trips))
                .run(15)
                .printChange(TIME);
    }
}
