import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Phases that allocate outside the heap. Each prints the bytes that it asked for. */
public final class OffHeap {
    private static final MethodHandle ALLOCATE = unsafe("allocateMemory", long.class);
    private static final MethodHandle REALLOCATE = unsafe("reallocateMemory", long.class, long.class);
    private static final MethodHandle FREE = unsafe("freeMemory", long.class);
    private static final List<ByteBuffer> BUFFERS = new ArrayList<>();

    private OffHeap() {}

    /** By reflection, since javac warns of any mention of the class. */
    private static MethodHandle unsafe(String name, Class<?>... parameters) {
        try {
            Field instance = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
            instance.setAccessible(true);
            return MethodHandles.lookup()
                    .unreflect(instance.getType().getMethod(name, parameters))
                    .bindTo(instance.get(null));
        } catch (ReflectiveOperationException missing) {
            throw new IllegalStateException(missing);
        }
    }

    public static void main(String[] args) throws Exception {
        Phases.run(args, name -> System.out.println(name + " " + run(name)));
    }

    private static long run(String name) throws Throwable {
        if (name.startsWith("small")) {
            return churn(3_000_000, 64);
        }
        return name.startsWith("large") ? churn(400_000, 128 * 1024) : leak();
    }

    static long churn(int count, long size) throws Throwable {
        for (int i = 0; i < count; i++) {
            FREE.invokeExact((long) ALLOCATE.invokeExact(size));
        }
        return count * size;
    }

    /** Leaves 50,000 blocks of 256 bytes, 100 that have grown to 64 KiB, and 10 buffers of 1 MiB. */
    private static long leak() throws Throwable {
        for (int i = 0; i < 50_000; i++) {
            forget();
            churn(1, 256);
            if (i % 500 == 0) {
                grow((long) ALLOCATE.invokeExact(4096L));
            }
            if (i % 5000 == 0) {
                BUFFERS.add(ByteBuffer.allocateDirect(1 << 20));
            }
        }
        return 50_000 * 512 + 100 * (4096 + 65_536) + (10 << 20);
    }

    private static long forget() throws Throwable {
        return (long) ALLOCATE.invokeExact(256L);
    }

    private static long grow(long address) throws Throwable {
        return (long) REALLOCATE.invokeExact(address, 65_536L);
    }
}
