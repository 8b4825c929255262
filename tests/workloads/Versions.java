import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.Arrays;

/**
 * Usage: unload|redefine COUNT. Runs ever-new versions of a class, and gets rid of each at once, so that the next one
 * takes its memory. Version N has the line 1000 + N, is called through via(N % 4), and if unloaded is named VersionN.
 */
public final class Versions extends ClassLoader {
    private static long sink;

    private Versions() {}

    public static void main(String[] args) throws Exception {
        Runnable redefined = define("Version", 0);
        for (int number = 0; number < Integer.parseInt(args[1]); number++) {
            if (args[0].equals("unload")) {
                call(define("Version" + (1000 + number), number), number);
            } else {
                Oracle.redefine(redefined.getClass(), classFile("Version", number));
                call(redefined, number);
            }
            System.gc();
        }
    }

    private static Runnable define(String name, int number) throws Exception {
        byte[] file = classFile(name, number);
        return (Runnable) new Versions().defineClass(name, file, 0, file.length).getConstructor().newInstance();
    }

    private static void call(Runnable version, int number) {
        long end = Work.cpu() + 8_000_000;
        while (Work.cpu() < end) {
            switch (number % 4) {
                case 0:
                    via0(version);
                    break;
                case 1:
                    via1(version);
                    break;
                case 2:
                    via2(version);
                    break;
                default:
                    via3(version);
            }
        }
    }

    private static void via0(Runnable version) {
        version.run();
    }

    private static void via1(Runnable version) {
        version.run();
    }

    private static void via2(Runnable version) {
        version.run();
    }

    private static void via3(Runnable version) {
        version.run();
    }

    public static void work() {
        for (int i = 0; i < 2000; i++) {
            sink = sink * 31 + (sink >>> 7) + i;
        }
    }

    /** A Runnable that calls {@link #work}. */
    private static byte[] classFile(String name, int number) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        String[] texts = {
            name, "java/lang/Object", "java/lang/Runnable", "Versions", "<init>", "work", "run", "()V", "Code",
            "LineNumberTable"
        };
        shorts(out, 0xcafe, 0xbabe, 0, 52, 19);
        for (String text : texts) {
            out.write(1);
            out.writeUTF(text);
        }
        // Entries 11 to 14 are classes, 15 and 16 names with types, 17 and 18 methods.
        int[][] entries = {{7, 1}, {7, 2}, {7, 3}, {7, 4}, {12, 5, 8}, {12, 6, 8}, {10, 12, 15}, {10, 14, 16}};
        for (int[] entry : entries) {
            out.write(entry[0]);
            shorts(out, Arrays.copyOfRange(entry, 1, entry.length));
        }
        shorts(out, 0x21, 11, 12, 1, 13, 0, 2);
        method(out, 5, new byte[] {0x2a, (byte) 0xb7, 0, 17, (byte) 0xb1}, 1);
        // The constant makes each version's code differ, or the JVM would keep the old method.
        method(out, 7, new byte[] {0x10, (byte) number, 0x57, (byte) 0xb8, 0, 18, (byte) 0xb1}, 1000 + number);
        shorts(out, 0);
        return bytes.toByteArray();
    }

    private static void method(DataOutputStream out, int name, byte[] code, int line) throws IOException {
        shorts(out, 1, name, 8, 1, 9, 0, 24 + code.length, 1, 1, 0, code.length);
        out.write(code);
        shorts(out, 0, 1, 10, 0, 6, 1, 0, line);
    }

    private static void shorts(DataOutputStream out, int... values) throws IOException {
        for (int value : values) {
            out.writeShort(value);
        }
    }
}
