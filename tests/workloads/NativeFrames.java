import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Gives the collector and the compilers work, then loads each copy of tests/native/frames.c and at once runs it. */
public final class NativeFrames {
    private static final int MILLIS = 120;

    private NativeFrames() {}

    private static native void full(int millis);

    private static native void stripped(int millis);

    private static native void split(int millis);

    private static native void deleted(int millis);

    public static void main(String[] args) {
        System.out.println("kept " + fillHeap());
        System.load(args[0]);
        full(MILLIS);
        System.load(args[1]);
        stripped(MILLIS);
        System.load(args[2]);
        split(MILLIS);
        System.load(args[3]);
        if (new File(args[3]).delete()) {
            deleted(MILLIS);
        }
    }

    private static int fillHeap() {
        List<String[]> kept = new ArrayList<>();
        for (int i = 1; i <= 15_000; i++) {
            kept.add(Pattern.compile("[ ,]+").split(String.format("%d, %x %s", i, i, kept.size())));
            if (i % 5_000 == 0) {
                System.gc();
            }
        }
        return kept.size();
    }
}
