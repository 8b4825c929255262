import java.io.IOException;
import java.time.Duration;
import jtally.harness.Child;
import jtally.harness.Comparison.Variant;
import jtally.harness.Launch;
import jtally.harness.Project;

/** The lines that tell the workload Switchboard to start, dump and stop one profiler. */
record Switch(String start, String dump, String stop) {
    static final Switch NONE = new Switch("nothing", "nothing", "nothing");

    static Switch jtally(String settings) {
        return new Switch("start " + settings, "dump dump.jfr", "stop");
    }

    static Switch peer(String period) {
        return new Switch("peer start,event=cpu,file=peer.jfr,interval=" + period, "peer dump,jfr", "peer stop");
    }

    /** Starts the JVM with both profilers idle. */
    static Child launch(Launch workload) throws IOException {
        workload.classPath(Project.JAR).libraries("async-profiler").agent("start=off").peer("");
        return workload.flags("-Dswitchboard").timeout(Duration.ofMinutes(30)).start();
    }

    Variant around(Child jvm, Variant measurement) {
        return () -> {
            jvm.ask(start);
            double[] figures = measurement.measure();
            jvm.ask(stop);
            return figures;
        };
    }
}
