package jtally.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** What the tests of the commands that attach have in common. */
public final class Cli {
    private Cli() {}

    /** Starts a workload and waits for its "ready". */
    public static Child ready(Command workload) throws IOException, InterruptedException {
        Child jvm = workload.start();
        jvm.expect("ready");
        return jvm;
    }

    /** Starts {@code jtally record}, with its messages on standard output, and waits until it records. */
    public static Child recording(Object... arguments) throws IOException, InterruptedException {
        Object[] words = Stream.concat(Stream.of("record"), Stream.of(arguments)).toArray();
        Child command = Command.jtally(words).through("sh", "-c", "exec \"$@\" 2>&1", "sh").start();
        command.expect("jtally: recording");
        return command;
    }

    /** Lets the workload Served work for so many more milliseconds of CPU time, and returns how many it did. */
    public static long work(Child served, long milliseconds) throws Exception {
        long before = cpu(served);
        await("the worker's progress", () -> cpu(served) >= before + milliseconds);
        return cpu(served) - before;
    }

    /** The CPU time of the worker of Served, in milliseconds. */
    public static long cpu(Child served) throws IOException, InterruptedException {
        return Long.parseLong(served.ask(""));
    }

    /** Runs a command that must fail with this exit code and a message that holds {@code reason}. */
    public static Child assertFails(int code, String reason, Command command) throws IOException, InterruptedException {
        Child child = command.start();
        assertEquals(code, child.exitCode(), "exit code");
        assertHolds(reason, child.err());
        return child;
    }

    public static void assertHolds(String part, String text) {
        assertTrue(text.contains(part), () -> "expected \"" + part + "\" in:\n" + text);
    }

    public static void await(String what, Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plus(Duration.ofSeconds(30));
        while (!condition.call()) {
            assertTrue(Instant.now().isBefore(deadline), "timed out waiting for " + what);
            Thread.sleep(20);
        }
    }
}
