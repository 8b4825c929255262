import java.nio.file.Files;
import java.util.List;
import jtally.harness.Benchmark;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Recording;
import jtally.harness.Sample;

/** How large a recording of javac is. Its stacks seldom repeat, so they are most of the file. */
public final class FileSizeBench implements Benchmark {
    @Override
    public void run(Jdk jdk) throws Exception {
        Comparison comparison = new Comparison("bytes a sample", "frames a sample", "samples");
        for (String period : new String[] {"10ms", "1ms"}) {
            comparison.variant("jtally, " + period, () -> measure(javac(jdk).agent("cpu=" + period)));
            String options = "start,event=cpu,file=peer.jfr,interval=" + period;
            comparison.variant("async-profiler, " + period, () -> measure(javac(jdk).peer(options)));
        }
        comparison.run(1);
    }

    private static Launch javac(Jdk jdk) throws Exception {
        return jdk.javac("java.logging", 10);
    }

    private static double[] measure(Launch launch) throws Exception {
        Recording recording = launch.run().recording();
        List<Sample> samples = recording.cpu();
        double frames = samples.stream().mapToInt(sample -> sample.frames().size()).average().orElseThrow();
        return new double[] {(double) Files.size(recording.file()) / samples.size(), frames, samples.size()};
    }
}
