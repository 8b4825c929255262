import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/**
 * Usage: SOURCES MODULE ROUNDS. Compiles a module of the JDK, and prints "round MILLISECONDS" each time. With
 * {@code -Dswitchboard}, it then does further rounds on request.
 */
public final class Javac {
    private Javac() {}

    public static void main(String[] args) throws Exception {
        File classes = new File("classes");
        classes.mkdir();
        List<String> arguments = new ArrayList<>(Arrays.asList("-d", classes.getPath(), "-proc:none", "-nowarn"));
        arguments.addAll(Arrays.asList("-XDignore.symbol.file", "-XDsuppressNotes", "-encoding", "UTF-8"));
        if (!System.getProperty("java.specification.version").equals("1.8")) {
            arguments.addAll(Arrays.asList("--patch-module", args[1] + "=" + args[0]));
        }
        try (Stream<Path> files = Files.walk(Paths.get(args[0]))) {
            files.map(Path::toString).filter(name -> name.endsWith(".java")).sorted().forEach(arguments::add);
        }
        for (int round = 0; round < Integer.parseInt(args[2]); round++) {
            System.out.println("round " + Math.round(compile(arguments)));
        }
        if (System.getProperty("switchboard") != null) {
            Switchboard.serve(() -> compile(arguments));
        }
    }

    private static double compile(List<String> arguments) {
        long start = System.nanoTime();
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(new String[0])) != 0) {
            throw new IllegalStateException("the compilation failed");
        }
        return (System.nanoTime() - start) / 1e6;
    }
}
