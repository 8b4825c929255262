import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;

/** javac's speed under each profiler: in JVMs of its own, and in one warm JVM. */
public final class JavacBench implements Benchmark {
    private static final String[] PERIODS = {"10ms", "1ms"};
    private static final String TIME = "time, ms";
    private static final int WARM_UP = 60;

    @Override
    public void run(Jdk jdk) throws Exception {
        System.out.println("From launch to exit, compiling jdk.compiler:");
        Comparison cold = new Comparison(TIME).variant("no profiler", () -> time(jdk.javac("jdk.compiler", 1)));
        for (String period : PERIODS) {
            String peer = "start,event=cpu,file=peer.jfr,interval=" + period;
            cold.variant("jtally " + period, () -> time(jdk.javac("jdk.compiler", 1).agent("cpu=" + period)));
            cold.variant("async-profiler " + period, () -> time(jdk.javac("jdk.compiler", 1).peer(peer)));
        }
        cold.run(5).printChange(TIME);

        System.out.println("In one warm JVM, compiling java.naming:");
        Child jvm = Switch.launch(jdk.javac("java.naming", WARM_UP));
        for (int round = 0; round < WARM_UP; round++) {
            jvm.expect("round");
        }
        Comparison.Variant round = () -> new double[] {Double.parseDouble(jvm.ask("work"))};
        Comparison warm = new Comparison(TIME).variant("no profiler", round);
        for (String period : PERIODS) {
            warm.variant("jtally " + period, Switch.jtally("cpu=" + period).around(jvm, round));
            warm.variant("async-profiler " + period, Switch.peer(period).around(jvm, round));
        }
        warm.run(60).printChange(TIME);
    }

    private static double[] time(Launch launch) throws Exception {
        long start = System.nanoTime();
        launch.run();
        return new double[] {(System.nanoTime() - start) / 1e6};
    }
}
