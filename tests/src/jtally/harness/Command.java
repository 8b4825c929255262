package jtally.harness;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A process to start: by default in a new folder, with two minutes to live. Words may be paths or numbers. */
public class Command {
    private final List<String> prefix = new ArrayList<>();
    private final List<String> words;
    private final Map<String, String> environment = new HashMap<>();
    private Path folder;
    private Duration timeout = Duration.ofMinutes(2);

    Command(List<String> words) {
        this.words = words;
    }

    public static Command of(Object program, Object... arguments) {
        return new Command(Stream.concat(Stream.of(program.toString()), text(arguments).stream()).toList());
    }

    /** jtally's command line. */
    public static Command jtally(Object... arguments) {
        return of(Project.CLI, arguments);
    }

    static List<String> text(Object... words) {
        return Stream.of(words).map(String::valueOf).toList();
    }

    /** Runs the process through another, such as {@code taskset -c 0} or {@code jtally run --}. */
    public Command through(Object... wrapper) {
        prefix.addAll(0, text(wrapper));
        return this;
    }

    public Command env(String name, Object value) {
        environment.put(name, value.toString());
        return this;
    }

    public Command in(Path folder) {
        this.folder = folder;
        return this;
    }

    public Command timeout(Duration timeout) {
        this.timeout = timeout;
        return this;
    }

    public List<String> words() {
        return words;
    }

    public Child start() throws IOException {
        ProcessBuilder builder = new ProcessBuilder(Stream.concat(prefix.stream(), words().stream()).toList());
        builder.directory((folder == null ? Sandbox.newFolder() : folder).toFile());
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        builder.environment().put("LC_ALL", "C.UTF-8");
        builder.environment().putAll(environment);
        Child child = new Child(builder, timeout);
        Sandbox.adopt(child);
        return child;
    }

    /** Runs the process to its end, which must be a success. */
    public Child run() throws IOException, InterruptedException {
        return start().finish();
    }
}
