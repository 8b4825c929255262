import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Project;

/** The CPU time of a JVM whose threads are all parked, under wall-clock sampling every 50 ms. */
public final class WallBench implements Benchmark {
    private static final int SECONDS = 6;

    @Override
    public void run(Jdk jdk) throws Exception {
        Path peer = Project.peerAgent();
        for (int threads : new int[] {2_000, 20_000}) {
            System.out.printf("%n%d parked threads%n", threads);
            // So many threads take long to start, so the profilers take turns in one JVM.
            Child jvm = jdk.workload("ParkedThreads", threads).timeout(Duration.ofMinutes(10)).start();
            jvm.expect("ready");
            String ours = "cpu=off,wall=50ms,duration=" + SECONDS + "s";
            String peers = "start,wall=50ms,file=peer.jfr,timeout=" + SECONDS;
            new Comparison("CPU, % of a core")
                    .variant("jtally", () -> measure(jdk, jvm, Project.AGENT, ours))
                    .variant("async-profiler", () -> measure(jdk, jvm, peer, peers))
                    .run(3);
            jvm.kill();
        }
    }

    private static double[] measure(Jdk jdk, Child jvm, Path agent, String options) throws Exception {
        Command.of(jdk.tool("jcmd"), jvm.pid(), "JVMTI.agent_load", agent, '"' + options + '"').run();
        Thread.sleep(2000);
        long start = System.nanoTime();
        long cpu = cpu(jvm);
        Thread.sleep(2500);
        double elapsed = System.nanoTime() - start;
        double share = 100 * (cpu(jvm) - cpu) / elapsed;
        Thread.sleep(Duration.ofSeconds(SECONDS - 1).minusNanos(System.nanoTime() - start));
        return new double[] {share};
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
