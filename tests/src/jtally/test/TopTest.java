package jtally.test;

import static jtally.harness.Cli.assertHolds;
import static jtally.harness.Cli.await;
import static jtally.harness.Cli.ready;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Jdk;
import jtally.harness.Project;
import jtally.harness.Sandbox;
import org.junit.jupiter.api.Test;

/** {@code jtally top}, in a pipe and in a terminal. */
final class TopTest {
    /** Printed as it is, this would clear the screen. */
    private static final String THREAD = "w\033[2Jorker";
    private static final String SHOWN = "w\\u{1b}[2Jorker";

    @Test
    void inAPipeItPrintsAReportForEachWindow() throws Exception {
        Child jvm = ready(Jdk.newest().workload("Served", THREAD));
        String out = Command.jtally("top", jvm.pid(), "-d", "2500ms", "--window", "1s").run().out();
        List<String> lines = out.lines().toList();
        assertTrue(lines.stream().filter(line -> line.startsWith("JVM " + jvm.pid())).count() >= 2, out);
        int lastTable = lines.lastIndexOf("   SELF   TOTAL  METHOD (cpu)");
        assertHolds("Served.hot", lines.get(lastTable + 1));
        assertHolds(SHOWN, out);
        assertFalse(out.contains("\033"));

        Child piped = Command.of("sh", "-c", "\"$0\" top $1 -w 1s | head -1", Project.CLI, jvm.pid()).run();
        assertEquals("", piped.err());
        jvm.finish();
    }

    @Test
    void inATerminalItFollowsTheKeysAndGivesTheScreenBack() throws Exception {
        Child jvm = ready(Jdk.newest().workload("Served", THREAD));
        Tmux tmux = Tmux.open("sh", "-c", "\"$0\" top $1; echo \"exit $?\"; cat", Project.CLI, jvm.pid());
        tmux.awaitText("Served.hot");
        tmux.awaitText(SHOWN);
        tmux.run("send-keys", "s");
        tmux.awaitText("▾TOTAL");
        tmux.awaitText("Served.serve");
        tmux.run("send-keys", "Down");
        tmux.awaitText("METHOD, in thread");
        tmux.run("resize-window", "-x", "5", "-y", "2");
        tmux.run("send-keys", "Space");
        tmux.run("resize-window", "-x", "100", "-y", "30");
        tmux.awaitText("paused");
        tmux.run("send-keys", "q");
        tmux.awaitText("exit 0");
        assertFalse(tmux.screen().contains("METHOD"));
        assertFalse(Command.jtally("status", jvm.pid()).run().out().contains("other recordings"));
        jvm.finish();
    }

    @Test
    void itEndsWithItsTerminal() throws Exception {
        Child jvm = ready(Jdk.newest().workload("Served"));
        Tmux tmux = Tmux.open(Project.CLI, "top", jvm.pid());
        tmux.awaitText("pick a thread");
        long pid = Long.parseLong(tmux.run("display-message", "-p", "#{pane_pid}").strip());
        ProcessHandle top = ProcessHandle.of(pid).orElseThrow();
        try {
            tmux.run("kill-session");
            await("the end of top", () -> !top.isAlive());
        } finally {
            top.destroyForcibly();
        }
        jvm.finish();
    }

    private record Tmux(Path socket) {
        static Tmux open(Object... program) throws Exception {
            Tmux tmux = new Tmux(Sandbox.newFolder().resolve("socket"));
            // In the foreground, the server is a child that the sandbox ends.
            tmux.command("-D").start();
            await("tmux", () -> tmux.command("-N", "list-sessions").start().exitCode() == 0);
            Stream<Object> size = Stream.of("-d", "-x", "100", "-y", "30");
            tmux.run("new-session", Stream.concat(size, Stream.of(program)).toArray());
            return tmux;
        }

        Command command(Object first, Object... more) {
            return Command.of(first, more).through("tmux", "-u", "-f", "/dev/null", "-S", socket);
        }

        String run(Object first, Object... more) throws IOException, InterruptedException {
            return command(first, more).run().out();
        }

        String screen() throws IOException, InterruptedException {
            return run("capture-pane", "-p");
        }

        void awaitText(String text) throws Exception {
            await(text + " on the screen", () -> screen().contains(text));
        }
    }
}
