package jtally.harness;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** A process that a test started, usually a JVM. Every wait fails once the process's time is up. */
public final class Child {
    private static final int SHOWN_CHARACTERS = 3000;

    private final List<String> command;
    private final Path folder;
    private final Process process;
    private final long deadline;
    private final StringBuffer out = new StringBuffer();
    private final StringBuffer err = new StringBuffer();
    /** Ends with an empty element. */
    private final BlockingQueue<Optional<String>> unread = new LinkedBlockingQueue<>();
    private final List<Thread> readers;

    Child(ProcessBuilder builder, Duration timeout) throws IOException {
        command = builder.command();
        folder = builder.directory().toPath();
        deadline = System.nanoTime() + timeout.toNanos();
        process = builder.start();
        readers = List.of(
                read(process.inputReader(UTF_8), out, unread::add), read(process.errorReader(UTF_8), err, _ -> {}));
    }

    private static Thread read(BufferedReader reader, StringBuffer all, Consumer<Optional<String>> lines) {
        return Thread.ofPlatform().daemon().start(() -> {
            try (reader) {
                for (String line; (line = reader.readLine()) != null; ) {
                    all.append(line + "\n");
                    lines.accept(Optional.of(line));
                }
            } catch (IOException closed) {
                all.append("[" + closed + "]\n");
            }
            lines.accept(Optional.empty());
        });
    }

    public long pid() {
        return process.pid();
    }

    public boolean isAlive() {
        return process.isAlive();
    }

    /** The working folder. */
    public Path folder() {
        return folder;
    }

    /** The entries of the working folder that match, such as {@code *.jfr}, by name. */
    public List<Path> files(String glob) throws IOException {
        List<Path> files = new ArrayList<>();
        try (DirectoryStream<Path> found = Files.newDirectoryStream(folder, glob)) {
            found.forEach(files::add);
        }
        return files.stream().sorted().toList();
    }

    /** The only recording in the working folder. */
    public Recording recording() throws IOException {
        List<Path> files = files("*.jfr");
        assertEquals(1, files.size(), "recordings: " + files);
        return Recording.read(files.getFirst());
    }

    /** Standard output so far. */
    public String out() {
        return out.toString();
    }

    /** Standard error so far. */
    public String err() {
        return err.toString();
    }

    public void send(String line) throws IOException {
        process.getOutputStream().write((line + "\n").getBytes(UTF_8));
        process.getOutputStream().flush();
    }

    /** The next line of standard output. */
    public String readLine() throws InterruptedException {
        Optional<String> line = unread.poll(deadline - System.nanoTime(), NANOSECONDS);
        assertTrue(line != null, "timed out waiting for a line");
        return line.orElseGet(() -> fail("the output has ended"));
    }

    /** Skips to the next line that begins with {@code prefix}, and returns the rest of it. */
    public String expect(String prefix) throws InterruptedException {
        String line;
        do {
            line = readLine();
        } while (!line.startsWith(prefix));
        return line.substring(prefix.length()).strip();
    }

    public String ask(String line) throws IOException, InterruptedException {
        send(line);
        return readLine();
    }

    /** The number on the first line so far that reads "name number". */
    public double number(String name) {
        return out().lines()
                .filter(line -> line.startsWith(name + " "))
                .mapToDouble(line -> Double.parseDouble(line.substring(name.length())))
                .findFirst()
                .orElseGet(() -> fail("no line begins with " + name));
    }

    /** A figure of /proc/PID/status, such as VmRSS (in KiB) or Threads. */
    public long status(String key) throws IOException {
        try (Stream<String> lines = Files.lines(Path.of("/proc/" + pid() + "/status"))) {
            String line = lines.filter(each -> each.startsWith(key + ":")).findFirst().orElseThrow();
            return Long.parseLong(line.split("\\s+")[1]);
        }
    }

    /** Sends a signal, such as INT or STOP. */
    public void signal(String name) throws IOException, InterruptedException {
        Command.of("sh", "-c", "kill -s " + name + " " + pid()).run();
    }

    /** Closes standard input, waits for the end and returns the exit code. */
    public int exitCode() throws IOException, InterruptedException {
        process.getOutputStream().close();
        assertTrue(process.waitFor(deadline - System.nanoTime(), NANOSECONDS), "timed out waiting for the exit");
        for (Thread reader : readers) {
            reader.join(Duration.ofNanos(deadline - System.nanoTime()));
        }
        assertNoCrash();
        return process.exitValue();
    }

    /** Like {@link #exitCode}, which must be 0. */
    public Child finish() throws IOException, InterruptedException {
        assertEquals(0, exitCode(), "exit code");
        return this;
    }

    /** Ends the process and its descendants with SIGKILL. */
    public void kill() {
        if (process.isAlive()) {
            List<ProcessHandle> descendants = process.descendants().toList();
            process.toHandle().destroyForcibly();
            descendants.forEach(ProcessHandle::destroyForcibly);
            process.onExit().join();
        }
    }

    void assertNoCrash() throws IOException {
        if (Files.exists(folder)) {
            for (Path report : files("hs_err_pid*.log")) {
                String text = new String(Files.readAllBytes(report), UTF_8);
                fail("a JVM crashed: " + report + "\n" + text.substring(0, Math.min(text.length(), SHOWN_CHARACTERS)));
            }
        }
    }

    @Override
    public String toString() {
        return "in %s: %s%n-- out%n%s-- err%n%s".formatted(folder, String.join(" ", command), tail(out), tail(err));
    }

    private static String tail(StringBuffer text) {
        return text.substring(Math.max(0, text.length() - SHOWN_CHARACTERS));
    }
}
