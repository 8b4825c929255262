package jtally.harness;

import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Unpacks a module from a JDK's src.zip. */
public final class JdkSources {
    private JdkSources() {}

    public static Path unpack(Jdk jdk, String module) throws IOException {
        Path folder = Project.ROOT.resolve("build/unpacked/jdk" + jdk.version()).resolve(module);
        if (Files.exists(folder)) {
            return folder;
        }
        Path partial = Files.createTempDirectory(Files.createDirectories(folder.getParent()), module);
        // JDK 8 has no modules: there, the module is those files that have the same name in JDK 11's.
        boolean modular = jdk.version() > 8;
        try (FileSystem names = open(modular ? jdk : new Jdk(11));
                FileSystem sources = open(jdk);
                Stream<Path> files = Files.walk(names.getPath(module))) {
            for (Path file : files.toList()) {
                String name = names.getPath(module).relativize(file).toString();
                Path source = sources.getPath(modular ? module : "", name);
                if (Files.isRegularFile(source) && !name.equals("module-info.java")) {
                    Files.createDirectories(partial.resolve(name).getParent());
                    Files.copy(source, partial.resolve(name));
                }
            }
        }
        return Files.move(partial, folder);
    }

    private static FileSystem open(Jdk jdk) throws IOException {
        return FileSystems.newFileSystem(jdk.home().resolve(jdk.version() > 8 ? "lib/src.zip" : "src.zip"));
    }
}
