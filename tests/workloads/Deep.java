/** Usage: MILLISECONDS FRAMES. Computes under a stack that has this many frames, with main and the leaf. */
public final class Deep {
    private static long sink;

    private Deep() {}

    public static void main(String[] args) {
        long end = Work.cpu() + Long.parseLong(args[0]) * 1_000_000;
        int frames = Integer.parseInt(args[1]);
        while (Work.cpu() < end) {
            sink += descend(frames - 2);
        }
    }

    private static long descend(int frames) {
        return (frames == 1 ? leaf() : descend(frames - 1)) + frames;
    }

    private static long leaf() {
        long value = sink;
        for (int i = 0; i < 100_000; i++) {
            value = value * 31 + (value >>> 7) + i;
        }
        return value;
    }
}
