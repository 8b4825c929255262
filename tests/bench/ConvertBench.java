import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Project;
import jtally.harness.Sandbox;

/** Conversion of about 100 MB of javac beside async-profiler's converter, and how it grows with the input. */
public final class ConvertBench implements Benchmark {
    private static final String TIME = "time, ms";
    private static final String MEMORY = "peak resident, MiB";
    /** At a period of 100 us, this gives about 100 MB. */
    private static final Duration RECORDED_CPU = Duration.ofSeconds(62);
    private static final int CHUNK_START_OFFSET = 32;

    @Override
    public void run(Jdk jdk) throws Exception {
        Path file = javacRecording(jdk);
        Path folder = Sandbox.newFolder();
        Path jar = Project.libraries("jfr-converter").getFirst();
        for (String ending : List.of("collapsed", "html")) {
            System.out.printf("%n%d MB to %s%n", Files.size(file) / 1_000_000, ending);
            Path out = folder.resolve("out." + ending);
            Comparison comparison = new Comparison(TIME, MEMORY)
                    .variant("jtally", () -> convert(file, out))
                    .variant("async-profiler", () -> measure(Command.of(jdk.tool("java"), "-jar", jar, file, out), out))
                    .run(5);
            System.out.printf("jtally is %.1f times as fast, in %.2f of the memory%n",
                    comparison.median("async-profiler", TIME) / comparison.median("jtally", TIME),
                    comparison.median("jtally", MEMORY) / comparison.median("async-profiler", MEMORY));
        }

        System.out.printf("%nLarger inputs, to html%n");
        Path out = folder.resolve("out.html");
        Path tenfold = repeated(file, 10, folder.resolve("tenfold.jfr"));
        Path small = jdk.workload("Medley", 100, 0).agent("cpu=1ms").run().recording().file();
        Path hundred = fleet(small, 100);
        Path thousand = fleet(small, 1000);
        new Comparison(TIME, MEMORY)
                .variant("that file", () -> convert(file, out))
                .variant("that file 10 times", () -> convert(tenfold, out))
                .variant("100 small files", () -> convert(hundred, out))
                .variant("1,000 small files", () -> convert(thousand, out))
                .run(3);
        Files.delete(tenfold);
    }

    /** async-profiler's own, so that its converter is at home. It is kept, since it takes a minute to make. */
    private static Path javacRecording(Jdk jdk) throws Exception {
        Path file = Files.createDirectories(Project.ROOT.resolve("build/bench")).resolve("javac.jfr");
        if (!Files.exists(file)) {
            Child javac = jdk.javac("jdk.compiler", 1000)
                    .peer("start,event=cpu,interval=100us,file=peer.jfr")
                    .timeout(Duration.ofMinutes(20))
                    .start();
            ProcessHandle process = ProcessHandle.of(javac.pid()).orElseThrow();
            while (process.info().totalCpuDuration().orElseThrow().compareTo(RECORDED_CPU) < 0) {
                Thread.sleep(200);
            }
            javac.signal("TERM");
            javac.exitCode();
            Files.move(javac.folder().resolve("peer.jfr"), file);
        }
        return file;
    }

    private static Path repeated(Path file, int times, Path target) throws IOException {
        try (OutputStream out = Files.newOutputStream(target)) {
            for (int i = 0; i < times; i++) {
                Files.copy(file, out);
            }
        }
        return target;
    }

    /** Copies whose chunks begin at different times, as those of different JVMs do. */
    private static Path fleet(Path file, int count) throws IOException {
        Path folder = Sandbox.newFolder();
        ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(file));
        for (int i = 0; i < count; i++) {
            for (int chunk = 0; chunk < bytes.limit(); chunk += (int) bytes.getLong(chunk + 8)) {
                bytes.putLong(chunk + CHUNK_START_OFFSET, bytes.getLong(chunk + CHUNK_START_OFFSET) + 1_000_000);
            }
            Files.write(folder.resolve(i + ".jfr"), bytes.array());
        }
        return folder;
    }

    private static double[] convert(Path input, Path out) throws Exception {
        return measure(Command.jtally("convert", input, "-o", out), out);
    }

    private static double[] measure(Command command, Path out) throws Exception {
        long start = System.nanoTime();
        Child child = command.start();
        long peak = 0;
        while (child.isAlive()) {
            try {
                peak = Math.max(peak, child.status("VmHWM"));
            } catch (IOException | RuntimeException ended) {
                break;
            }
            Thread.sleep(5);
        }
        child.finish();
        double[] figures = {(System.nanoTime() - start) / 1e6, peak / 1024.0};
        Files.delete(out);
        return figures;
    }
}
