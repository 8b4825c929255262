import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;
import jtally.harness.Project;

/**
 * Resident memory over 30 minutes (or JTALLY_MINUTES) of ever-new stacks, classes, threads and labels. A JVM without a
 * profiler does the same work alongside, so the difference is the profiler's, with whatever it makes the JVM keep.
 */
public final class SoakBench implements Benchmark {
    private static final int ROWS = 30;
    private static final int READINGS_A_ROW = 20;
    private static final String[] COLUMNS = {"no profiler", "jtally adds", "async-profiler adds"};

    @Override
    public boolean isLong() {
        return true;
    }

    @Override
    public void run(Jdk jdk) throws Exception {
        Duration length = Duration.ofMinutes(Long.parseLong(System.getenv().getOrDefault("JTALLY_MINUTES", "30")));
        // At 1 ms, a tenth of a core gives the samples that a whole one does by default.
        List<Child> jvms = List.of(
                workload(jdk).start(),
                workload(jdk).agent("maxage=2m,cpu=1ms,alloc,lock").timeout(length.multipliedBy(2)).start(),
                workload(jdk).peer("start,event=cpu,interval=1ms,alloc,lock,file=peer.jfr").start());
        System.out.printf("%8s %20s %20s %20s  (resident MiB)%n", "minute", COLUMNS[0], COLUMNS[1], COLUMNS[2]);
        List<double[]> rows = new ArrayList<>();
        double minutesARow = length.toSeconds() / 60.0 / ROWS;
        while (rows.size() < ROWS) {
            double[] row = resident(jvms, length.dividedBy(ROWS));
            rows.add(new double[] {row[0], row[1] - row[0], row[2] - row[0]});
            print("%8.1f".formatted(rows.size() * minutesARow), rows.getLast());
        }
        double[] growth = new double[COLUMNS.length];
        for (int column = 0; column < growth.length; column++) {
            growth[column] = slope(rows.subList(ROWS / 2, ROWS), column) / minutesARow * 60;
        }
        System.out.println("Growth in the second half, MiB an hour:");
        print(" ".repeat(8), growth);
        jvms.get(1).signal("TERM");
        jvms.get(1).exitCode();
        System.out.println("jtally kept " + jvms.get(1).recording().cpu().size() + " CPU samples of the last minutes.");
    }

    /** With the whole heap resident from the start, the collector's choices do not show. */
    private static Launch workload(Jdk jdk) {
        return jdk.workload("EverNew")
                .classPath(Project.JAR)
                .flags("-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC");
    }

    /** Each JVM's median over that time. */
    private static double[] resident(List<Child> jvms, Duration time) throws Exception {
        double[][] readings = new double[jvms.size()][READINGS_A_ROW];
        for (int reading = 0; reading < READINGS_A_ROW; reading++) {
            Thread.sleep(time.dividedBy(READINGS_A_ROW));
            for (int jvm = 0; jvm < jvms.size(); jvm++) {
                readings[jvm][reading] = jvms.get(jvm).status("VmRSS") / 1024.0;
            }
        }
        return Stream.of(readings)
                .mapToDouble(each -> Comparison.quantile(DoubleStream.of(each).sorted().toArray(), 0.5))
                .toArray();
    }

    /** By least squares, for each row. */
    private static double slope(List<double[]> rows, int column) {
        double products = 0;
        double squares = 0;
        for (int row = 0; row < rows.size(); row++) {
            double distance = row - (rows.size() - 1) / 2.0;
            products += distance * rows.get(row)[column];
            squares += distance * distance;
        }
        return products / squares;
    }

    private static void print(String heading, double[] row) {
        System.out.printf("%s %20.1f %20.1f %20.1f%n", heading, row[0], row[1], row[2]);
    }
}
