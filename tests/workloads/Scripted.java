import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URLDecoder;
import jtally.Labels;
import jtally.Profiler;

/** Does what each line of its input says, and answers with one line. Arguments are URL-encoded. */
public final class Scripted {
    private static volatile Object sink;

    private Scripted() {}

    public static void main(String[] args) throws IOException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        System.out.println("ready");
        for (String line; (line = in.readLine()) != null; ) {
            String[] words = (line + " ").split(" ", 2);
            System.out.println(perform(words[0], URLDecoder.decode(words[1].trim(), "UTF-8")));
        }
    }

    private static Object perform(String command, String argument) {
        switch (command) {
            case "left":
                return inThread(argument, Scripted::left);
            case "right":
                return inThread(argument, Scripted::größe);
            case "background":
                Thread thread = new Thread(Scripted::forEver, "background");
                thread.setDaemon(true);
                thread.start();
                return "started";
            case "dump":
                return Profiler.get().dump(argument);
            default:
                throw new IllegalArgumentException(command);
        }
    }

    /** Runs the work in a thread that has the text as its name and its label, and gives the thread's CPU time. */
    private static long inThread(String name, Runnable work) {
        long[] cpu = new long[1];
        Thread thread = new Thread(() -> {
            Labels.Scope scope = Labels.set("name", name.substring(0, Math.min(name.length(), 100)));
            work.run();
            scope.close();
            cpu[0] = Work.cpu();
        }, name);
        thread.start();
        try {
            thread.join();
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
        return cpu[0];
    }

    private static void left() {
        Work.forCpu(60_000_000);
    }

    private static void größe() {
        for (int i = 0; i < 100; i++) {
            sink = new long[8192];
        }
        Work.forCpu(60_000_000);
    }

    /** Ever-new stacks, which fill a recording quickly. */
    private static void forEver() {
        for (long path = 1; ; path++) {
            descend(path * 0x9e3779b97f4a7c15L);
        }
    }

    private static void descend(long path) {
        if (path == 0) {
            Work.compute(100_000);
        } else if ((path & 1) == 0) {
            // The two calls differ in their line, which makes them different frames.
            descend(path >>> 1);
        } else {
            descend(path >>> 1);
        }
    }
}
