import com.sun.tools.attach.VirtualMachine;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Cli;
import jtally.harness.Command;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Project;
import jtally.harness.Recording;
import jtally.harness.Sample;

/**
 * From the launch of {@code jtally record} to the first sample with a Java stack, on a JVM with 25,000 classes; and the
 * longest that a busy thread of the application stood still meanwhile. async-profiler is loaded through the JDK's
 * attach API, which adds a wait of 100 ms of its own.
 */
public final class AttachBench implements Benchmark {
    private static final int CLASSES = 25_000;

    private interface Action {
        /** Returns the recording, or null if there is none to time. */
        Path perform(Child jvm) throws Exception;
    }

    @Override
    public void run(Jdk jdk) throws Exception {
        Comparison comparison = new Comparison("to the first sample, ms", "longest pause, ms")
                .variant("no profiler", () -> measure(jdk, false, AttachBench::idle))
                .variant("jtally, first attach", () -> measure(jdk, false, AttachBench::record))
                .variant("jtally, again", () -> measure(jdk, true, AttachBench::record));
        // The attach API of a later JDK cannot read JDK 8's reply.
        if (jdk.version() > 8) {
            comparison.variant("async-profiler", () -> measure(jdk, false, AttachBench::loadPeer));
        }
        comparison.run(7);
    }

    private static double[] measure(Jdk jdk, boolean isRepeat, Action action) throws Exception {
        Child jvm = Cli.ready(jdk.workload("Crowded", CLASSES));
        if (isRepeat) {
            action.perform(jvm);
        }
        // The compilers get to finish, and the pauses so far are forgotten.
        Thread.sleep(500);
        longestPause(jvm);
        Instant start = Instant.now();
        Path file = action.perform(jvm);
        double pause = longestPause(jvm);
        jvm.finish();
        double delay = file == null ? Double.NaN : Duration.between(start, firstSample(file)).toNanos() / 1e6;
        return new double[] {delay, pause};
    }

    private static double longestPause(Child jvm) throws Exception {
        jvm.send("");
        return Long.parseLong(jvm.expect("pause")) / 1e3;
    }

    private static Instant firstSample(Path file) throws Exception {
        return Recording.read(file).cpu().stream()
                .filter(sample -> sample.has("Crowded.watch"))
                .map(Sample::time)
                .min(Comparator.naturalOrder())
                .orElseThrow();
    }

    private static Path idle(Child jvm) throws Exception {
        Thread.sleep(500);
        return null;
    }

    private static Path record(Child jvm) throws Exception {
        return Command.jtally("record", jvm.pid(), "-d", "500ms").run().files("*.jfr").getFirst();
    }

    private static Path loadPeer(Child jvm) throws Exception {
        VirtualMachine machine = VirtualMachine.attach(String.valueOf(jvm.pid()));
        machine.loadAgentPath(Project.peerAgent().toString(), "start,event=cpu,file=peer.jfr");
        machine.detach();
        idle(jvm);
        return jvm.folder().resolve("peer.jfr");
    }
}
