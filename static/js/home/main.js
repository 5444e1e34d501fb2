import { reportProblems } from "../shared/problem.js";
import { mountProfile } from "../shared/profile.js";
import { mountExamples } from "./examples.js";
import { mountUpload } from "./upload.js";
import { mountUploads } from "./uploads.js";

reportProblems();
mountUpload();
mountProfile();
mountExamples();
mountUploads();
