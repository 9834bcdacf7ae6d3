; Threads of our own, which sleep until they are wanted.

; Each ticket has one of a crew's threads call `job(argument)`.
;   0 a mutex   1 a condition   2 tickets   3 threads that may yet be started   4 job   5 argument
%Crew = type { [8 x i64], [8 x i64], i64, i64, ptr, ptr }

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_signal(ptr)

define internal void @crew.reset(ptr %crew, ptr %job, ptr %argument, i64 %threads) {
  %condition = getelementptr %Crew, ptr %crew, i64 0, i32 1
  %rest = getelementptr %Crew, ptr %crew, i64 0, i32 2
  call i32 @pthread_mutex_init(ptr %crew, ptr null)
  call i32 @pthread_cond_init(ptr %condition, ptr null)
  %with.threads = insertvalue { i64, i64, ptr, ptr } zeroinitializer, i64 %threads, 1
  %with.job = insertvalue { i64, i64, ptr, ptr } %with.threads, ptr %job, 2
  %filled = insertvalue { i64, i64, ptr, ptr } %with.job, ptr %argument, 3
  store { i64, i64, ptr, ptr } %filled, ptr %rest
  ret void
}

; Hands out a ticket. Each of the first few starts a thread.
define internal void @crew.post(ptr %crew) {
entry:
  %thread = alloca ptr
  %condition = getelementptr %Crew, ptr %crew, i64 0, i32 1
  %tickets.at = getelementptr %Crew, ptr %crew, i64 0, i32 2
  %room.at = getelementptr %Crew, ptr %crew, i64 0, i32 3
  call i32 @pthread_mutex_lock(ptr %crew)
  atomicrmw add ptr %tickets.at, i64 1 monotonic
  %room = atomicrmw sub ptr %room.at, i64 1 monotonic
  call i32 @pthread_mutex_unlock(ptr %crew)
  call i32 @pthread_cond_signal(ptr %condition)
  %is.full = icmp sle i64 %room, 0
  br i1 %is.full, label %done, label %hire
hire:
  call i32 @pthread_create(ptr %thread, ptr null, ptr @crew.serve, ptr %crew)
  br label %done
done:
  ret void
}

define internal ptr @crew.serve(ptr %crew) {
entry:
  %condition = getelementptr %Crew, ptr %crew, i64 0, i32 1
  %tickets.at = getelementptr %Crew, ptr %crew, i64 0, i32 2
  %job.at = getelementptr %Crew, ptr %crew, i64 0, i32 4
  %argument.at = getelementptr %Crew, ptr %crew, i64 0, i32 5
  br label %queue
queue:
  call i32 @pthread_mutex_lock(ptr %crew)
  br label %look
look:
  %tickets = load i64, ptr %tickets.at
  %is.idle = icmp eq i64 %tickets, 0
  br i1 %is.idle, label %sleep, label %work
sleep:
  call i32 @pthread_cond_wait(ptr %condition, ptr %crew)
  br label %look
work:
  atomicrmw sub ptr %tickets.at, i64 1 monotonic
  call i32 @pthread_mutex_unlock(ptr %crew)
  %job = load ptr, ptr %job.at
  %argument = load ptr, ptr %argument.at
  call void %job(ptr %argument)
  br label %queue
}
