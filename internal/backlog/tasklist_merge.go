package backlog

import "bytes"

// MergeTaskLists returns the base's file with the work branch's task states. It cannot conflict. ancestor is the file
// at their merge base, or the zero TaskList.
//
// The base's text always wins. A checkbox takes the branch's state if the branch changed it and the base did not. A
// finished task stays finished when its details are edited, whereas a failed one is reopened.
//
// A squash merge does not advance the merge base, so a checkbox that reached the base as [!] and was then reset looks
// unchanged. To detect that reset, pass as history the versions of the file between ancestor and base.
func MergeTaskLists(ancestor, base, branch TaskList, history ...TaskList) []byte {
	ancestorTasks, onBranch := matchTasks(base.Tasks, ancestor.Tasks), matchTasks(base.Tasks, branch.Tasks)
	wasOnBase := make([]bool, len(base.Tasks)) // The base has had the branch's state.
	for _, version := range history {
		for i, earlierTask := range matchTasks(base.Tasks, version.Tasks) {
			if earlierTask != nil && onBranch[i] != nil && earlierTask.State == onBranch[i].State {
				wasOnBase[i] = true
			}
		}
	}
	file := bytes.Clone(base.file)
	for i, task := range base.Tasks {
		ancestorState := TaskOpen
		if ancestorTasks[i] != nil {
			ancestorState = ancestorTasks[i].State
		}
		if updatedTask := onBranch[i]; updatedTask != nil && !wasOnBase[i] &&
			shouldTakeBranchState(ancestorState, task, *updatedTask) {
			task.writeState(file, updatedTask.State)
		}
	}
	return file
}

func shouldTakeBranchState(ancestorState TaskState, onBase, onBranch Task) bool {
	switch onBranch.State {
	case ancestorState:
		return false
	case TaskDone:
		return true
	case TaskFailed:
		return onBase.State == ancestorState && onBase.getNormalizedText() == onBranch.getNormalizedText()
	default:
		return onBase.State == ancestorState
	}
}
