import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.Callable;
import jtally.Profiler;
import one.profiler.AsyncProfiler;

/**
 * Lets a benchmark switch either profiler on and off in one warm JVM. Two JVMs differ by several percent through their
 * compilers' choices alone, which is more than a profiler costs.
 */
public final class Switchboard {
    private Switchboard() {}

    /** Answers each line with one: that of {@code work} for "work", or else "done". */
    public static void serve(Callable<?> work) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = (line + " ").split(" ", 2);
            System.out.println(words[0].equals("work") ? work.call() : perform(words[0], words[1].trim()));
        }
    }

    private static String perform(String command, String argument) throws Exception {
        switch (command) {
            case "start":
                Profiler.get().start(argument);
                break;
            case "dump":
                Profiler.get().dump(argument);
                break;
            case "stop":
                Profiler.get().stop();
                break;
            case "peer":
                AsyncProfiler.getInstance().execute(argument);
                break;
            case "nothing":
                break;
            default:
                throw new IllegalArgumentException(command);
        }
        return "done";
    }
}
