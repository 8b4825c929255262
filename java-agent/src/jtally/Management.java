package jtally;

import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import javax.management.JMException;
import javax.management.MBeanInfo;
import javax.management.MBeanNotificationInfo;
import javax.management.MBeanOperationInfo;
import javax.management.MBeanParameterInfo;
import javax.management.MBeanServer;
import javax.management.Notification;
import javax.management.NotificationBroadcasterSupport;
import javax.management.ObjectName;
import javax.management.StandardEmitterMBean;

/** The MBean. Only the agent uses this class, and it is the only one that needs the module java.management. */
final class Management extends StandardEmitterMBean {
    private static final int MAX_WAITING_NOTIFICATIONS = 1024;

    private final ObjectName name = new ObjectName("jtally:type=Profiler");
    private final AtomicLong sequence = new AtomicLong();

    private Management() throws JMException {
        super(new Profiler("jmx"), ProfilerMXBean.class, true, broadcaster());
    }

    private static Management register(MBeanServer server) throws JMException {
        Management bean = new Management();
        server.registerMBean(bean, bean.name);
        return bean;
    }

    /** Listeners run on a thread that exists only while it is needed, so a slow one cannot hold up the profiler. */
    private static NotificationBroadcasterSupport broadcaster() {
        ThreadPoolExecutor executor = new ThreadPoolExecutor(0, 1, 1, TimeUnit.SECONDS,
                new ArrayBlockingQueue<>(MAX_WAITING_NOTIFICATIONS), new Daemons(),
                new ThreadPoolExecutor.DiscardOldestPolicy());
        String[] types = {"jtally.dump", "jtally.trigger"};
        return new NotificationBroadcasterSupport(executor,
                new MBeanNotificationInfo(types, Notification.class.getName(), "The user data is the dump's path"));
    }

    private void send(String type, String message, String path) {
        Notification notification = new Notification(type, name, sequence.incrementAndGet(), message);
        notification.setUserData(path);
        sendNotification(notification);
    }

    @Override
    protected String getDescription(MBeanInfo bean) {
        return "jtally, a sampling profiler";
    }

    @Override
    protected String getParameterName(MBeanOperationInfo operation, MBeanParameterInfo parameter, int position) {
        return operation.getName().equals("dump") ? "name" : parameter.getType().equals("long") ? "stream" : "settings";
    }

    /** Not a lambda: this class first runs while the JVM is linking another, which may be a part of lambdas. */
    static final class Daemons implements ThreadFactory {
        @Override
        public Thread newThread(Runnable task) {
            Thread thread = new Thread(task, "jtally-notify");
            thread.setDaemon(true);
            thread.setContextClassLoader(null);
            return thread;
        }
    }
}
