; A call from XLA: its calling convention, and its thread pool.

; The structs of xla/ffi/api/c_api.h, version 0.3, up to the last field that is used. Each starts with its size.
%Version = type { i64, ptr, i32, i32 }
%Metadata = type { i64, %Version, i32, i64 }
%MetadataExtension = type { i64, i32, ptr, ptr }
%Buffer = type { i64, ptr, i32, ptr }
%Buffers = type { i64, ptr, i64, ptr, ptr }
%CallFrame = type { i64, ptr, ptr, ptr, i32, %Buffers, %Buffers }
%Api = type { i64, ptr, %Version, ptr, [13 x ptr] }
%ErrorArgs = type { i64, ptr, ptr, i32 }
%ScheduleArgs = type { i64, ptr, ptr, ptr, ptr }
%ThreadsArgs = type { i64, ptr, ptr, ptr }

; Calls function number %which of XLA's table.
define internal ptr @xla(ptr %frame, i64 %which, ptr %args) {
  %api.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 2
  %api = load ptr, ptr %api.at
  %function.at = getelementptr %Api, ptr %api, i64 0, i32 4, i64 %which
  %function = load ptr, ptr %function.at
  %error = call ptr %function(ptr %args)
  ret ptr %error
}

; Answers XLA's question about the handler's version, or runs the kernel. Gives null, or an error.
define ptr @tensorlab_handle(ptr %frame, ptr %kernel) {
entry:
  %run = alloca %Run
  %args = alloca %ErrorArgs
  %extension.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 1
  %extension = load ptr, ptr %extension.at
  %plain = icmp eq ptr %extension, null
  br i1 %plain, label %execute, label %extended
extended:
  %kind.at = getelementptr %MetadataExtension, ptr %extension, i64 0, i32 1
  %kind = load i32, ptr %kind.at
  %asks = icmp eq i32 %kind, 1
  br i1 %asks, label %describe, label %execute
describe:
  %metadata.at = getelementptr %MetadataExtension, ptr %extension, i64 0, i32 3
  %metadata = load ptr, ptr %metadata.at
  %version.at = getelementptr %Metadata, ptr %metadata, i64 0, i32 1
  store %Version { i64 24, ptr null, i32 0, i32 3 }, ptr %version.at
  %traits.at = getelementptr %Metadata, ptr %metadata, i64 0, i32 2
  store i32 0, ptr %traits.at
  %state.at = getelementptr %Metadata, ptr %metadata, i64 0, i32 3
  store i64 0, ptr %state.at
  ret ptr null
execute:
  call void @start(ptr %run, ptr %frame, ptr @silent, ptr null)
  call void %kernel(ptr %run)
  call void @dismiss(ptr %run)
  %failed = call i64 @tensorlab_failed(ptr %run)
  %fine = icmp eq i64 %failed, 0
  br i1 %fine, label %succeed, label %fail
succeed:
  ret ptr null
fail:
  %message = getelementptr %Run, ptr %run, i64 0, i32 5
  %filled = insertvalue %ErrorArgs { i64 28, ptr null, ptr null, i32 10 }, ptr %message, 2
  store %ErrorArgs %filled, ptr %args
  %error = call ptr @xla(ptr %frame, i64 0, ptr %args)
  ret ptr %error
}

define internal ptr @xla.buffer(ptr %run, i64 %is.result, i64 %number) {
  %frame = load ptr, ptr %run
  %both = getelementptr %CallFrame, ptr %frame, i64 0, i32 5
  %list.at = getelementptr %Buffers, ptr %both, i64 %is.result, i32 4
  %list = load ptr, ptr %list.at
  %buffer.at = getelementptr ptr, ptr %list, i64 %number
  %buffer = load ptr, ptr %buffer.at
  %data.at = getelementptr %Buffer, ptr %buffer, i64 0, i32 3
  %data = load ptr, ptr %data.at
  ret ptr %data
}

; The size of the pool, or 1 if there is none.
define internal i64 @xla.threads(ptr %frame) {
  %args = alloca %ThreadsArgs
  %count = alloca i64
  store i64 1, ptr %count
  %context.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 3
  %context = load ptr, ptr %context.at
  %with.context = insertvalue %ThreadsArgs { i64 32, ptr null, ptr null, ptr null }, ptr %context, 2
  %filled = insertvalue %ThreadsArgs %with.context, ptr %count, 3
  store %ThreadsArgs %filled, ptr %args
  call ptr @xla(ptr %frame, i64 12, ptr %args)
  %threads = load i64, ptr %count
  ret i64 %threads
}

; Asks the pool for a thread to help the team.
define internal void @xla.recruit(ptr %frame, ptr %team) {
  %args = alloca %ScheduleArgs
  %context.at = getelementptr %CallFrame, ptr %frame, i64 0, i32 3
  %context = load ptr, ptr %context.at
  %with.context = insertvalue %ScheduleArgs { i64 40, ptr null, ptr null, ptr @help, ptr null }, ptr %context, 2
  %filled = insertvalue %ScheduleArgs %with.context, ptr %team, 4
  store %ScheduleArgs %filled, ptr %args
  call ptr @xla(ptr %frame, i64 11, ptr %args)
  ret void
}
