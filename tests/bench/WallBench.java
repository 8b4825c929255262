import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;

/** The CPU time of a JVM whose threads are all parked, under wall-clock sampling every 50 ms. */
public final class WallBench implements Benchmark {
    @Override
    public void run(Jdk jdk) throws Exception {
        for (int threads : new int[] {2_000, 20_000}) {
            System.out.printf("%n%d parked threads%n", threads);
            new Comparison("CPU, % of a core", "file, KiB/s")
                    .variant("jtally", () -> measure(launch(jdk, threads).agent("cpu=off,wall=50ms,file=wall.jfr")))
                    .variant("async-profiler", () -> measure(launch(jdk, threads).peer("start,wall=50ms,file=wall.jfr")))
                    .run(threads > 2_000 ? 1 : 3);
        }
    }

    private static Launch launch(Jdk jdk, int threads) {
        return jdk.workload("ParkedThreads", threads);
    }

    private static double[] measure(Launch launch) throws Exception {
        Child jvm = launch.start();
        jvm.expect("ready");
        Thread.sleep(2000);
        Path file = jvm.folder().resolve("wall.jfr");
        long start = System.nanoTime();
        long cpu = cpu(jvm);
        long size = Files.size(file);
        Thread.sleep(3000);
        double elapsed = System.nanoTime() - start;
        double[] figures = {100 * (cpu(jvm) - cpu) / elapsed, (Files.size(file) - size) / 1024.0 / (elapsed / 1e9)};
        jvm.kill();
        return figures;
    }

    /** The process's own figure is in hundredths of a second. */
    private static long cpu(Child jvm) throws IOException {
        long sum = 0;
        try (DirectoryStream<Path> tasks = Files.newDirectoryStream(Path.of("/proc/" + jvm.pid() + "/task"))) {
            for (Path task : tasks) {
                try {
                    sum += Long.parseLong(Files.readString(task.resolve("schedstat")).split(" ")[0]);
                } catch (NoSuchFileException ended) {
                    continue;
                }
            }
        }
        return sum;
    }
}
