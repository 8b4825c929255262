import java.lang.reflect.Method;

/** Allocates 1 MiB twenty times in an arena that it closes, and five times in the global one. */
public final class Arenas {
    private Arenas() {}

    /** By reflection, since the API is a preview in Java 21. */
    public static void main(String[] args) throws Exception {
        Class<?> type = Class.forName("java.lang.foreign.Arena");
        Method allocate = type.getMethod("allocate", long.class);
        try (AutoCloseable arena = (AutoCloseable) type.getMethod("ofConfined").invoke(null)) {
            for (int i = 0; i < 20; i++) {
                allocate.invoke(arena, 1L << 20);
            }
        }
        for (int i = 0; i < 5; i++) {
            allocate.invoke(type.getMethod("global").invoke(null), 1L << 20);
        }
    }
}
