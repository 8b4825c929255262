import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Optional;

/**
 * Usage: MILLISECONDS. Calls C through the foreign function API, and is called back. It uses reflection because the
 * API is a preview in JDK 21.
 */
public final class Foreign {
    private Foreign() {}

    public static void main(String[] args) throws Throwable {
        Oracle.hold(0);
        Object linker = call("Linker", "nativeLinker", null);
        Object noOptions = Array.newInstance(type("Linker$Option"), 0);
        Object symbols = call("SymbolLookup", "loaderLookup", null);
        Object relay = ((Optional<?>) call("SymbolLookup", "find", symbols, "oracle_relay")).orElseThrow();
        Object takesPointer = descriptor(type("ValueLayout").getField("ADDRESS").get(null));
        MethodHandle down = (MethodHandle) call("Linker", "downcallHandle", linker, relay, takesPointer, noOptions);
        MethodHandle target =
                MethodHandles.lookup().findStatic(Foreign.class, "calledBack", MethodType.methodType(void.class));
        Object arena = call("Arena", "global", null);
        Object up = call("Linker", "upcallStub", linker, target, descriptor(), arena, noOptions);
        MethodHandle both = down.bindTo(up);
        long end = Work.cpu() + Long.parseLong(args[0]) * 1_000_000;
        while (Work.cpu() < end) {
            both.invokeExact();
        }
    }

    private static void calledBack() {
        Oracle.hold(300);
    }

    private static Object descriptor(Object... layouts) throws ReflectiveOperationException {
        Object[] typed = (Object[]) Array.newInstance(type("MemoryLayout"), layouts.length);
        System.arraycopy(layouts, 0, typed, 0, layouts.length);
        return call("FunctionDescriptor", "ofVoid", null, (Object) typed);
    }

    private static Class<?> type(String name) throws ClassNotFoundException {
        return Class.forName("java.lang.foreign." + name);
    }

    private static Object call(String type, String name, Object receiver, Object... arguments)
            throws ReflectiveOperationException {
        Method method = Arrays.stream(type(type).getMethods())
                .filter(found -> found.getName().equals(name) && found.getParameterCount() == arguments.length)
                .findFirst()
                .orElseThrow();
        return method.invoke(receiver, arguments);
    }
}
