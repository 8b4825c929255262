package jtally.harness;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.reflect.Method;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.junit.platform.commons.support.ReflectionSupport;

/**
 * For tests that hold a sampled estimate to a bound. A right profiler misses such a bound now and then by chance, and
 * a biased one misses it each time. So a miss is printed and measured once more, against the same bound. A crash, a
 * hang or a wrong exit code gets no second try.
 */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@ExtendWith(Sampled.SecondMeasurement.class)
public @interface Sampled {
    final class SecondMeasurement implements InvocationInterceptor {
        @Override
        public void interceptTestMethod(
                Invocation<Void> invocation, ReflectiveInvocationContext<Method> test, ExtensionContext context)
                throws Throwable {
            try {
                invocation.proceed();
            } catch (AssertionError miss) {
                if (Stream.of(miss.getStackTrace()).anyMatch(at -> at.getClassName().equals(Child.class.getName()))) {
                    throw miss;
                }
                Sandbox.clear();
                System.out.println("MEASURED AGAIN after " + miss.getMessage());
                Object[] arguments = test.getArguments().toArray();
                ReflectionSupport.invokeMethod(test.getExecutable(), context.getRequiredTestInstance(), arguments);
            }
        }

        @Override
        public void interceptTestTemplateMethod(
                Invocation<Void> invocation, ReflectiveInvocationContext<Method> test, ExtensionContext context)
                throws Throwable {
            interceptTestMethod(invocation, test, context);
        }
    }
}
