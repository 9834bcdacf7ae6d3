; One call of a kernel, whoever makes it: its buffers, and how it fails. The files of this folder form one module.

;   0 XLA's call frame, or null in a direct call   1 the team, or null   2 whether it has failed
;   3 its bell: a flag that long loops look at     4 the %Direct of a direct call   5 the message of the failure
%Run = type { ptr, ptr, i64, ptr, ptr, [2048 x i8] }

; The bell of a call that Ctrl-C cannot reach.
@silent = internal constant i32 0

declare i32 @snprintf(ptr, i64, ptr, ...)

define internal void @start(ptr %run, ptr %frame, ptr %bell, ptr %direct) {
  %with.frame = insertvalue { ptr, ptr, i64, ptr, ptr } zeroinitializer, ptr %frame, 0
  %with.bell = insertvalue { ptr, ptr, i64, ptr, ptr } %with.frame, ptr %bell, 3
  %filled = insertvalue { ptr, ptr, i64, ptr, ptr } %with.bell, ptr %direct, 4
  store { ptr, ptr, i64, ptr, ptr } %filled, ptr %run
  ret void
}

; The memory of an argument, or of a result.
define ptr @tensorlab_buffer(ptr %run, i64 %is.result, i64 %number) {
  %frame = load ptr, ptr %run
  %is.direct = icmp eq ptr %frame, null
  %find = select i1 %is.direct, ptr @python.buffer, ptr @xla.buffer
  %data = call ptr %find(ptr %run, i64 %is.result, i64 %number)
  ret ptr %data
}

; Keeps the first failure of a run.
define void @tensorlab_fail(ptr %run, ptr %format, i64 %a, i64 %b) {
entry:
  %failed.at = getelementptr %Run, ptr %run, i64 0, i32 2
  %before = atomicrmw xchg ptr %failed.at, i64 1 seq_cst
  %first = icmp eq i64 %before, 0
  br i1 %first, label %write, label %done
write:
  %message = getelementptr %Run, ptr %run, i64 0, i32 5
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %message, i64 2048, ptr %format, i64 %a, i64 %b)
  br label %done
done:
  ret void
}

define i64 @tensorlab_failed(ptr %run) {
  %failed.at = getelementptr %Run, ptr %run, i64 0, i32 2
  %failed = load atomic i64, ptr %failed.at seq_cst, align 8
  ret i64 %failed
}

define ptr @tensorlab_bell(ptr %run) {
  %bell.at = getelementptr %Run, ptr %run, i64 0, i32 3
  %bell = load ptr, ptr %bell.at
  ret ptr %bell
}
