import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.Random;
import java.util.function.LongUnaryOperator;

/**
 * Usage: MILLISECONDS. Goes down random chains of calls of every kind. At the end of some, JVMTI records the stack.
 *
 * <p>The methods call each other in a ring, so that a stack with a frame too few or too many shows a call that never
 * happens. Each bit of the seed picks one of two lines.
 */
public final class Chains {
    private static final int ROUNDS = 320;
    private static final MutableCallSite SWITCH = new MutableCallSite(MethodHandles.constant(int.class, 0));
    private static final MethodHandle SWITCH_VALUE = SWITCH.dynamicInvoker();
    private static final RuntimeException THROWN = new IllegalStateException();
    private static final Link[] LINKS = {new Plain(), new Locked(), new Looping(), new Catching()};
    private static final LongUnaryOperator LAMBDA = Chains::fifth;

    /** 0 to return at once, 1 to hold, 2 to deoptimise the callers and hold. */
    private static int ending;
    private static int depth;
    private static long sink;

    private Chains() {}

    public static void main(String[] args) throws Throwable {
        Oracle.hold(0);
        Random random = new Random(1);
        long nanosPerRound = Long.parseLong(args[0]) * 1_000_000 / ROUNDS;
        for (int round = 0; round < ROUNDS; round++) {
            chain(random, round % 80 == 79 ? 2 : 1);
            for (long end = Work.cpu() + nanosPerRound; Work.cpu() < end; ) {
                for (int i = 0; i < 50; i++) {
                    chain(random, 0);
                }
            }
        }
    }

    static void chain(Random random, int wantedEnding) {
        ending = wantedEnding;
        depth = 1 + random.nextInt(6);
        sink += first(random.nextLong());
    }

    static long first(long seed) {
        if (depth-- == 0) {
            return last();
        }
        if ((seed & 1) == 0) {
            return second(seed >>> 1) + switchValue();
        }
        return second(seed >>> 1) - switchValue();
    }

    static long second(long seed) {
        return LINKS[(int) seed & 3].follow(seed >>> 2, 1, 2, 3, 4, 5, 6, 7.0) + 1;
    }

    static long third(long seed) {
        if ((seed & 1) == 0) {
            return fourth(seed >>> 1) + 2;
        }
        return fourth(seed >>> 1) + 3;
    }

    static long fourth(long seed) {
        if ((seed & 15) == 0) {
            Oracle.callBack(new Callback(seed >>> 4));
            return 0;
        }
        return LAMBDA.applyAsLong(seed >>> 4) + 4;
    }

    static long fifth(long seed) {
        return first(seed) + 5;
    }

    static long last() {
        if (ending == 2) {
            SWITCH.setTarget(MethodHandles.constant(int.class, (int) sink));
            holdDeoptimised();
        } else if (ending == 1) {
            Oracle.hold(600);
        }
        return 0;
    }

    static void holdDeoptimised() {
        Oracle.hold(12_000);
    }

    /** Compiled code takes the value for a constant, and is thrown away when it changes. */
    static int switchValue() {
        try {
            return (int) SWITCH_VALUE.invokeExact();
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** Some of these arguments go on the stack. */
    interface Link {
        long follow(long seed, int a, int b, int c, int d, int e, long f, double g);
    }

    static final class Plain implements Link {
        @Override
        public long follow(long seed, int a, int b, int c, int d, int e, long f, double g) {
            return third(seed) + a + b + c + d + e + f;
        }
    }

    static final class Locked implements Link {
        @Override
        public synchronized long follow(long seed, int a, int b, int c, int d, int e, long f, double g) {
            return third(seed) + (long) g;
        }
    }

    static final class Looping implements Link {
        @Override
        public long follow(long seed, int a, int b, int c, int d, int e, long f, double g) {
            long sum = 0;
            for (int i = 0; i < 20; i++) {
                sum += seed * i ^ sum >>> 3;
            }
            return third(seed) + sum;
        }
    }

    static final class Catching implements Link {
        @Override
        public long follow(long seed, int a, int b, int c, int d, int e, long f, double g) {
            try {
                return throwing(seed);
            } catch (IllegalStateException expected) {
                return f;
            }
        }

        private static long throwing(long seed) {
            sink += third(seed);
            throw THROWN;
        }
    }

    static final class Callback implements Runnable {
        private final long seed;

        Callback(long seed) {
            this.seed = seed;
        }

        @Override
        public void run() {
            sink += fifth(seed);
        }
    }
}
