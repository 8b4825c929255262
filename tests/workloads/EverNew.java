import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Random;
import java.util.function.LongConsumer;
import jtally.Labels;

/**
 * Runs for ever, at a tenth of a core, and never repeats a class, a stack, a thread or a label. It does the same
 * amount of each in a second whether or not it is profiled.
 */
public final class EverNew extends ClassLoader {
    private static final int CLASSES_A_SECOND = 40;
    private static final String TEMPLATE = "EverNew$Class0000000000";

    /** Each bit of the path picks a method, so that each path is another stack. */
    public static final class Class0000000000 implements LongConsumer {
        static volatile Object sink;

        @Override
        public void accept(long path) {
            if (path == 0) {
                for (long end = System.nanoTime() + 100_000; System.nanoTime() < end; ) {
                    sink = new byte[16];
                }
            } else if ((path & 1) == 0) {
                left(path >>> 1);
            } else {
                right(path >>> 1);
            }
        }

        private void left(long path) {
            accept(path);
        }

        private void right(long path) {
            accept(path);
        }
    }

    private EverNew() {}

    public static void main(String[] args) throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get(EverNew.class.getResource(TEMPLATE + ".class").toURI()));
        String template = new String(bytes, ISO_8859_1);
        Random random = new Random(1);
        long start = System.currentTimeMillis();
        for (long count = 1; ; count++) {
            String name = String.format("EverNew$Class%010d", count);
            bytes = template.replace(TEMPLATE, name).getBytes(ISO_8859_1);
            Class<?> type = new EverNew().defineClass(name, bytes, 0, bytes.length);
            LongConsumer work = (LongConsumer) type.getConstructor().newInstance();
            Runnable paths = () -> random.ints(16).forEach(path -> {
                Labels.Scope scope = Labels.set("path", Integer.toHexString(path));
                work.accept(path & 0xffffffffL);
                scope.close();
            });
            if (count % 4 == 0) {
                Thread thread = new Thread(paths, name);
                thread.start();
                thread.join();
            } else {
                paths.run();
            }
            if (count % (10 * CLASSES_A_SECOND) == 0) {
                // Unloads the classes.
                System.gc();
            }
            Thread.sleep(Math.max(0, start + count * 1000 / CLASSES_A_SECOND - System.currentTimeMillis()));
        }
    }
}
