import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import jtally.harness.Benchmark;
import jtally.harness.Child;
import jtally.harness.Comparison;
import jtally.harness.Jdk;
import jtally.harness.Launch;

/** An HTTP service under the flight recorder: its throughput, and its latency while recordings are dumped. */
public final class JettyBench implements Benchmark {
    private static final String THROUGHPUT = "requests a second";
    private static final Duration SLICE = Duration.ofSeconds(1);
    /** So that the start of a recording is not taken for its running cost. */
    private static final Duration SETTLING = Duration.ofMillis(300);
    /** A request belongs to a dump if it was due during it or this soon after. */
    private static final long AFTERMATH = 20_000_000;

    @Override
    public void run(Jdk jdk) throws Exception {
        Launch service = jdk.workload("JettyService").libraries("jetty", "slf4j").flags("-Xms512m", "-Xmx512m");
        Child jvm = Switch.launch(service);
        HttpLoad load = new HttpLoad(Integer.parseInt(jvm.expect("port")));
        load.flatOut(Duration.ofSeconds(20));

        Map<String, Switch> profilers = new LinkedHashMap<>();
        profilers.put("no profiler", Switch.NONE);
        profilers.put("jtally", Switch.jtally("maxage=1h"));
        profilers.put("async-profiler", Switch.peer("10ms"));
        Comparison throughput = new Comparison(THROUGHPUT);
        profilers.forEach((name, profiler) -> throughput.variant(name, profiler.around(jvm, () -> {
            load.flatOut(SETTLING);
            return new double[] {load.flatOut(SLICE).size() / (double) SLICE.toSeconds()};
        })));
        throughput.run(50).printChange(THROUGHPUT);

        int pace = (int) throughput.median("no profiler", THROUGHPUT) / 4;
        System.out.println("At " + pace + " requests a second, with four dumps a second:");
        Comparison latency = new Comparison("p99 during dumps, ms", "p99 otherwise, ms", "a dump takes, ms");
        profilers.forEach((name, profiler) ->
                latency.variant(name, profiler.around(jvm, () -> whileDumping(load, pace, jvm, profiler))));
        latency.run(5);
    }

    private static double[] whileDumping(HttpLoad load, int pace, Child jvm, Switch profiler) throws Exception {
        FutureTask<List<HttpLoad.Exchange>> requests = new FutureTask<>(() -> load.paced(Duration.ofSeconds(5), pace));
        Thread.ofPlatform().start(requests);
        List<HttpLoad.Exchange> dumps = new ArrayList<>();
        while (!requests.isDone()) {
            Thread.sleep(250);
            long start = System.nanoTime();
            jvm.ask(profiler.dump());
            dumps.add(new HttpLoad.Exchange(start, System.nanoTime()));
        }
        List<HttpLoad.Exchange> during = new ArrayList<>();
        List<HttpLoad.Exchange> otherwise = new ArrayList<>();
        for (HttpLoad.Exchange request : requests.get()) {
            boolean overlaps = dumps.stream()
                    .anyMatch(dump -> request.done() >= dump.due() && request.due() <= dump.done() + AFTERMATH);
            (overlaps ? during : otherwise).add(request);
        }
        return new double[] {milliseconds(during, 0.99), milliseconds(otherwise, 0.99), milliseconds(dumps, 0.5)};
    }

    private static double milliseconds(List<HttpLoad.Exchange> exchanges, double share) {
        double[] times = exchanges.stream().mapToDouble(each -> (each.done() - each.due()) / 1e6).sorted().toArray();
        return Comparison.quantile(times, share);
    }
}
